"""Keeps every import path of every release working, by way of the table in `paths.py`.

Sable's own code uses none of this. A forwarded name is loaded only when a program asks for it.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from operator import attrgetter
from types import ModuleType
from typing import Any

from sable.released.paths import MOVED


def forward_old_paths() -> None:
    sys.meta_path.insert(0, _Finder())


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        if name not in MOVED:
            return None
        on_disk = PathFinder.find_spec(name, path)
        # A folder that holds only stale bytecode is found too, but has no origin.
        spec = on_disk if on_disk and on_disk.origin else ModuleSpec(name, None, is_package=True)
        loader: Any = _Loader(spec.loader)
        spec.loader = loader
        return spec


class _Loader:
    """Loads a module as usual, if it still has a file, and then adds what has moved out of it."""

    def __init__(self, usual: Any) -> None:
        self._usual = usual

    def __getattr__(self, name: str) -> Any:
        return getattr(self._usual, name)  # such as `get_source`, for tracebacks and debuggers

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        moved = MOVED[module.__name__]
        if isinstance(moved, str):
            sys.modules[module.__name__] = import_module(moved)
            return
        if self._usual:
            self._usual.exec_module(module)

        def moved_name(name: str) -> Any:
            if name == "__all__":
                return [*(kept for kept in vars(module) if not kept.startswith("_")), *moved]
            if name not in moved:
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            home, _, new_name = moved[name].partition(":")
            return attrgetter(new_name or name)(import_module(home))

        vars(module).update(__getattr__=moved_name, __dir__=lambda: [*vars(module), *moved])
