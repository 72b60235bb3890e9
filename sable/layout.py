"""Where the apps, the templates and the static files are.

A checkout keeps them beside this package. A wheel keeps them inside it, so that it installs no name but
`sable`: many projects have an `evals` package of their own, and spaCy installs a `catalogue`.
"""

import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path

APPS = ("catalogue", "receipts", "evals", "arena")

_PACKAGE = Path(__file__).resolve().parent
FOLDER = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent


def load_apps() -> None:
    """Makes the apps' names mean Sable's own in this process. Each of Sable's processes begins with this.

    Changing `sys.path` would not do, since Celery and gunicorn later put the working folder first.
    """
    for name in APPS:
        spec = PathFinder.find_spec(name, [str(FOLDER)])
        assert spec is not None
        assert spec.loader is not None
        if getattr(sys.modules.get(name), "__file__", None) != spec.origin:
            sys.modules[name] = module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
