"""Nunjucks's filters, and lists and mappings that behave as JavaScript's do."""

import math
import operator
import re
from collections.abc import Callable
from typing import Any, NoReturn

from evals.suitefiles.promptfoo.javascript import printed, stringified, trimmed, typed
from sable.errors import InvalidInput
from sable.reading.documents import parse_json
from sable.reading.faults import quoted

_LEADING_NUMBER = re.compile(r"\s*[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ESCAPES = str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#39;", "`": "&#96;", "\\": "&#92;"}
)


class _Container:
    """True even if it is empty, and with no methods."""

    def __bool__(self) -> bool:
        return True

    def __getattribute__(self, name: str) -> Any:
        if name != "__class__":  # MiniJinja would hand a template any public method
            raise AttributeError(name)
        return super().__getattribute__(name)


class _Object(_Container, dict[str, Any]):
    def __getitem__(self, key: object) -> Any:
        return dict.__getitem__(self, printed(key))


class _Array(_Container, list[Any]):
    def __getitem__(self, index: Any) -> Any:
        return list.__getitem__(self, int(index) if str(index).isdecimal() else index)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in dict.items(value)}
    return [*map(_plain, value)] if isinstance(value, list) else value


def for_engine(value: Any) -> Any:
    if isinstance(value, dict):
        return _Object({key: for_engine(item) for key, item in value.items()})
    return _Array(map(for_engine, value)) if isinstance(value, list) else value


def _number(value: Any) -> float:
    try:
        return float(value.strip() or 0) if isinstance(value, str) else value + 0
    except (TypeError, ValueError):
        return math.nan


def _compare(left: Any, sign: str, right: Any) -> bool:
    """As JavaScript does. Where its answer would surprise the template's author, it raises ValueError."""
    if sign.endswith("in"):
        if isinstance(right, str | dict):
            return (left is not None and printed(left) in right) == (sign == "in")
        return any(_is_equal(left, item, is_strict=True) for item in _items(right)) == (sign == "in")
    if sign not in _ORDERS:
        return _is_equal(left, right, is_strict=len(sign) == len("===")) == sign.startswith("=")
    if None in (left, right) and _ORDERS[sign](_number(left or 0), _number(right or 0)):
        # JavaScript takes null for 0 and undefined for no number, and both arrive here as None.
        raise ValueError(f"a variable beside {sign} has no value; give it one, or add | default(0)")
    numbers = _number(left), _number(right)
    by_value: bool = _ORDERS[sign](*numbers)
    if not (isinstance(left, str) and isinstance(right, str)):
        return by_value
    by_letter: bool = _ORDERS[sign](left, right)
    if by_letter != by_value and not math.isnan(sum(numbers)):
        raise ValueError(f"promptfoo puts {quoted(left)} and {quoted(right)} in order as texts; add | float")
    return by_letter


def _is_equal(left: Any, right: Any, *, is_strict: bool) -> bool:
    if left is None or right is None:
        return left is right
    if isinstance(left, dict | list) or isinstance(right, dict | list):
        raise ValueError("promptfoo does not compare what a list or a mapping holds; use in, or | length")
    if isinstance(left, str) == isinstance(right, str):
        if left != right and printed(left).strip() == printed(right).strip() != "":
            raise ValueError(f"only spaces keep {quoted(left)} from being {quoted(right)}; add | trim")
        return bool(left == right)
    is_equal = not is_strict and _number(left) == _number(right)
    if not is_equal and printed(left).lower() == printed(right).lower():
        raise ValueError(
            f"to promptfoo, {stringified(left)} is not {stringified(right)} here, since only one is text; "
            "put both in quotes or neither (a table's cell is always text)"
        )
    return is_equal


def undefined(name: str) -> NoReturn:
    raise ValueError(
        f"the variable {quoted(name)} is undefined; give it in vars, "
        "or add | default('') where it may be left out"
    )


def _items(value: Any) -> list[Any]:
    return [] if isinstance(value, dict | int | float | None) else list(value)


def _pairs(value: Any) -> list[Any]:
    return [list(pair) for pair in dict.items(value)] if isinstance(value, dict) else _items(value)


def _length(value: Any) -> int:
    if isinstance(value, str):
        return len(value.encode("utf-16-le")) // 2
    return len(value) if isinstance(value, list | dict) else 0


def _length_field(value: Any) -> Any:
    if isinstance(value, dict):
        return dict.get(value, "length")
    return _length(value) if isinstance(value, str | list) else None


def _load(text: object) -> Any:
    try:
        return for_engine(typed(parse_json(printed(text))))
    except InvalidInput as error:
        raise ValueError(f"load was given text that is {error.faults[0].cause}") from None


def _join(items: Any, separator: object = "", field: str | None = None) -> str:
    if not isinstance(items, list):
        raise ValueError("join needs a list; to keep a list of texts whole, set options.disableVarExpansion")
    return printed(separator).join(printed(dict.get(item, field) if field else item) for item in items)


def _text(value: object) -> str:
    return "" if value is False else printed(value)


def _capitalize(value: object) -> str:
    text = _text(value).lower()
    return text[:1].upper() + text[1:]


def _truncate(value: object, length: int = 255, cuts_words: bool = False, end: str = "...") -> str:
    if len(text := _text(value)) <= length:
        return text
    space = -1 if cuts_words else text.rfind(" ", 0, length + 1)
    return text[: length if space < 0 else space] + end


def _indent(value: object, width: int = 4, indents_first: bool = False) -> str:
    text, margin = _text(value), " " * (width or 4)
    return text and margin * indents_first + text.replace("\n", "\n" + margin)


def _float(value: object, default: object = None) -> Any:
    number = _LEADING_NUMBER.match(printed(value))
    return float(number[0]) if number else default


def _int(value: object, default: object = None) -> Any:
    number = re.match(r"\s*[-+]?[0-9]+", printed(value))
    return int(number[0]) if number else default


FILTERS: dict[str, Callable[..., Any]] = {
    "capitalize": _capitalize,
    "dump": lambda value, indent=0: stringified(_plain(value), indent),
    "escape": lambda value: printed(value).translate(_ESCAPES),
    "first": lambda items: next(iter(_items(items)), None),
    "float": _float,
    "indent": _indent,
    "int": _int,
    "join": _join,
    "last": lambda items: next(reversed(_items(items)), None),
    "length": _length,
    "load": _load,
    "lower": lambda value: _text(value).lower(),
    "replace": lambda value, old, new, most=-1: printed(value).replace(printed(old), printed(new), most),
    "round": lambda value, digits=0: math.floor(_number(value) * 10**digits + 0.5) / 10**digits,
    "safe": printed,
    "string": printed,
    "title": lambda value: " ".join(map(_capitalize, _text(value).split(" "))),
    "trim": lambda value: trimmed(printed(value)),
    "truncate": _truncate,
    "upper": lambda value: _text(value).upper(),
}
# MiniJinja's own are Nunjucks's too. Only they can tell an undefined value from null.
SHARED_FILTERS = ("default", "d")
# What the rewritten tags call. A template cannot name them.
HELPERS: dict[str, Callable[..., Any]] = {
    "js_compare": _compare,
    "js_items": _items,
    "js_length": _length_field,
    "js_number": _number,
    "js_pairs": _pairs,
}
