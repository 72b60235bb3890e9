import ast

from tests.source import modules_in


def test_every_released_job_is_registered_under_its_name(release):
    from sable.celery import app

    app.loader.import_default_modules()
    jobs = {
        f"{name}.{node.name}"
        for name, tree in modules_in(release)
        for node in tree.body
        if "job" in map(ast.unparse, getattr(node, "decorator_list", ()))
    }
    assert len(jobs) >= 8
    assert jobs <= set(app.tasks)
