import ast
from graphlib import TopologicalSorter

import pytest

from tests.needs import ROOT
from tests.source import PACKAGES, modules_in

MODULES = dict(modules_in(ROOT))


def imported_by(tree):
    """Inside functions too, where an import can hide a circle."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield child if (child := f"{node.module}.{alias.name}") in MODULES else node.module


def test_no_modules_import_each_other_in_a_circle():
    order = list(
        TopologicalSorter({name: set(imported_by(tree)) for name, tree in MODULES.items()}).static_order()
    )
    assert order.index("sable.celery") < order.index("sable.background.queue")
    assert order.index("sable.reading.yaml_tree") < order.index("sable.reading.documents")


@pytest.mark.parametrize("app", PACKAGES)
def test_every_app_has_the_same_rooms_and_says_where_to_start(app):
    assert {f"{app}.{room}" for room in ("api", "pages", "admin", "management", "urls")} <= set(MODULES)
    assert "Start with" in ast.get_docstring(MODULES[app])
    assert (ROOT / "templates" / app).is_dir()
