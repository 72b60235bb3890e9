import ast
import importlib
import inspect
import subprocess
import sys

import pytest

from sable.released.paths import MOVED
from tests.needs import ROOT
from tests.source import modules_in


def public_names(body):
    """Each name that a module or a class defines, with its statement."""
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names = [node.name]
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            names = [name for target in targets for name in ast.unparse(target).split(", ")]
            names = ast.literal_eval(node.value) if names == ["__all__"] else names
        else:
            continue
        yield from ((name, node) for name in names if name.isidentifier() and not name.startswith("_"))


def takes_the_same_calls(function, then):
    """With every argument by name, with every one in its place, and with only the required ones."""
    if not callable(function):  # a property
        return True
    placed = [argument.arg for argument in then.args if argument.arg != "cls"]
    optional = {argument.arg for argument in then.args[len(then.args) - len(then.defaults) :]}
    optional |= {a.arg for a, default in zip(then.kwonlyargs, then.kw_defaults, strict=True) if default}
    named = {argument.arg: None for argument in then.kwonlyargs}
    every = dict.fromkeys(placed) | named
    signature = inspect.signature(function)
    first = [None] * len(then.posonlyargs)
    try:
        signature.bind(*first, **every)
        signature.bind(*first, **{name: None for name in every if name not in optional})
        signature.bind(*first, *placed, **named)
    except TypeError:
        return False
    return [name for name in signature.parameters if name in placed] == placed


def breaks_in(owner, body, place):
    for name, node in public_names(body):
        is_field = isinstance(node, ast.AnnAssign) and inspect.isclass(owner)
        if not hasattr(owner, name):
            if not (is_field and any(name in vars(c).get("__annotations__", ()) for c in owner.__mro__)):
                yield f"{place}.{name} is gone"
        elif isinstance(node, ast.ClassDef):
            # Django takes a form's fields and a model's Meta off the class.
            kept = [inner for inner in node.body if isinstance(inner, ast.FunctionDef | ast.AnnAssign)]
            yield from breaks_in(getattr(owner, name), kept, f"{place}.{name}")
        elif isinstance(node, ast.FunctionDef) and not takes_the_same_calls(getattr(owner, name), node.args):
            yield f"{place}.{name} takes other arguments"


def test_every_released_module_imports_with_its_public_names_and_their_arguments(release):
    modules = dict(modules_in(release))
    assert len(modules) > 200
    breaks = [
        fault
        for name, tree in modules.items()
        for fault in breaks_in(importlib.import_module(name), tree.body, name)
    ]
    assert breaks == []


def test_every_released_job_is_registered_under_its_name(release):
    from sable.celery import app

    app.loader.import_default_modules()
    jobs = {
        f"{name}.{node.name}"
        for name, tree in modules_in(release)
        for node in tree.body
        if "job" in map(ast.unparse, getattr(node, "decorator_list", ()))
    }
    assert len(jobs) == 8
    assert jobs <= set(app.tasks)


def test_an_old_path_gives_the_same_objects_and_no_others():
    from arena.challenges import entries
    from sable.reading import fields

    assert importlib.import_module("sable.fields") is fields
    starred = {}
    exec("from arena.challenges import *", starred)
    assert starred["Choice"] is entries.Choice
    with pytest.raises(ImportError):
        exec("from arena.challenges import Chose")


def test_old_paths_work_with_no_django_and_whichever_package_comes_first():
    program = (
        "from evals.scoring.assertions import Assertion; import sable.documents, sys; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True).split()
    assert "sable.reading.documents" in loaded
    assert "django" not in loaded


def test_our_own_code_uses_no_old_path():
    def is_old(module, name):
        moved = MOVED.get(module, {})
        return isinstance(moved, str) or name in moved or isinstance(MOVED.get(f"{module}.{name}"), str)

    used = [
        f"{name}: {node.module}.{alias.name}"
        for name, tree in modules_in(ROOT)
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
        if is_old(node.module, alias.name)
    ]
    assert used == []
