"""Finds one of other people's functions, fits a call to its parameters, and makes JSON of what it returns."""

from __future__ import annotations

import dataclasses
import importlib
import inspect
import linecache
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from functools import partial, reduce
from numbers import Number
from pathlib import Path
from types import ModuleType
from typing import Any

OPAQUE = "__opaque__"  # stands for a value that JSON cannot hold, and names its type


def find(function: Mapping[str, str]) -> Callable[..., Any]:
    found: Any = reduce(getattr, function["name"].split("."), _module_of(function))
    if not callable(found):
        raise TypeError(f"{function['name']} is not a function")
    return found  # type: ignore[no-any-return]


def _module_of(function: Mapping[str, str]) -> ModuleType:
    if "module" in function:
        return importlib.import_module(function["module"])
    if "source" in function:
        module, name = ModuleType("inline"), f"<code {len(linecache.cache)}>"
        linecache.cache[name] = 0, None, function["source"].splitlines(keepends=True), name  # for tracebacks
        exec(compile(function["source"], name, "exec"), vars(module))
        return module
    path = Path(function["file"])
    root = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
    sys.path[:0] = [
        folder for folder in dict.fromkeys(map(str, (root, path.parent))) if folder not in sys.path
    ]
    name = ".".join(path.relative_to(root).with_suffix("").parts)
    if getattr(sys.modules.get(name), "__file__", None) == str(path):
        return sys.modules[name]
    if root != path.parent:  # its relative imports need its package
        return importlib.import_module(name)
    module = ModuleType(f"{name}_of_yours" if name in sys.modules else name)  # it may be called json.py
    module.__file__, sys.modules[module.__name__] = str(path), module
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module


def signature_of(function: Callable[..., Any]) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except (ValueError, TypeError):  # some built-in functions have none
        return None


def origin_of(function: Any) -> dict[str, Any]:
    function = inspect.unwrap(getattr(function, "func", function))  # of a partial
    if file := getattr(sys.modules.get(getattr(function, "__module__", "")), "__file__", None):
        return {"file": file}
    with suppress(OSError, TypeError):
        return {"source": inspect.getsource(function)}  # as in a notebook
    return {}


def bound(
    function: Callable[..., Any], signature: inspect.Signature | None, call: Mapping[str, Any]
) -> Callable[[], Any]:
    """Each parameter gets the argument of its name, or else the next that no name has claimed."""
    if signature is None:
        return partial(function, *call["args"][:1])
    names = call.get("names") or [None] * len(call["args"])
    by_name = dict(zip(names, call["args"])) | call.get("optional", {})  # noqa: B905  # Python 3.9
    rest = [arg for name, arg in zip(names, call["args"]) if name not in signature.parameters]  # noqa: B905
    given: dict[str, Any] = {}
    for place, each in enumerate(signature.parameters.values()):
        if each.kind is each.VAR_POSITIONAL:
            given[each.name], rest = tuple(rest), []
        elif each.name in by_name:
            given[each.name] = by_name[each.name]
        elif rest and each.kind is not each.VAR_KEYWORD:
            value = rest.pop(0)
            # A default, as in `lambda output, word=word:`, stands unless its name asks for more.
            if each.default is each.empty or place == 0 or each.name in ("context", "ctx", "options", "opts"):
                given[each.name] = value
    arguments = inspect.BoundArguments(signature, given)  # type: ignore[arg-type,unused-ignore]
    return partial(function, *arguments.args, **arguments.kwargs)


def plain(value: Any) -> Any:
    """For JSON: Pydantic's models, dataclasses, numpy's values, dates and the like."""
    for method in ("model_dump", "tolist", "isoformat"):
        if hasattr(type(value), method):
            return getattr(value, method)()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Number):
        return float(value)  # type: ignore[arg-type]
    if isinstance(value, Path) or type(value).__name__ == "UUID":
        return str(value)
    return dict(value) if isinstance(value, Mapping) else {OPAQUE: type(value).__name__}
