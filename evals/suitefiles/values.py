"""What each type of assertion accepts as its value, and the form in which that is stored."""

import re
from collections.abc import Callable

from evals.scoring.assertions import ASSERTION_TYPES, RUBRIC, is_number
from sable.limits import MAX_PROMPT_BYTES
from sable.patterns import check_pattern
from sable.reading.faults import quoted
from sable.reading.fields import Null, bounded_text, is_given, kind_of, shown, text, whole_number

Value = str | int | tuple[str, ...]

_MAX_LENGTH = 1_000_000_000
_NEEDS_BACKTRACKING = re.compile(r"\(\?<?[=!]|\\[1-9k]|\(\?P=")
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3}(?:\.[0-9]+)?")


def unknown_type(name: object) -> str:
    return f"unknown type {shown(name)}; the types are {', '.join(ASSERTION_TYPES)}"


def as_written(value: object) -> str:
    if value is None or (type(value) is Null and not value):
        raise ValueError("is required; if it starts with # or is meant to be empty, put it in quotes")
    if isinstance(value, bool):
        return "true" if value else "false"
    return text(value)


def _filled(value: object) -> str:
    if content := as_written(value):
        return content
    raise ValueError("is empty, so every answer would get the same result")


def _pattern(value: object) -> str:
    pattern = bounded_text(_filled(value), MAX_PROMPT_BYTES)
    if "\b" in pattern:
        raise ValueError(r"holds a backspace, which is what \b means in double quotes; write \\b")
    try:
        check_pattern(pattern)
    except ValueError as error:
        cause = f"not a valid RE2 pattern: {quoted(str(error))}"
        if _NEEDS_BACKTRACKING.search(pattern):
            cause += (
                "; RE2 has no lookaround or backreferences, so use several regex and not_regex assertions"
            )
        raise ValueError(cause) from None
    return pattern


def _number(value: object) -> str:
    number = as_written(value).strip()
    if not is_number(number):
        raise ValueError(f"expected a plain number such as 42, -0.5 or 2,500, found {quoted(number)}")
    # The scorer drops commas, so a decimal comma would silently turn 1,5 into 15.
    if "," in number and not _THOUSANDS.fullmatch(number):
        raise ValueError(
            f"commas only separate thousands; write the decimals of {quoted(number)} with a point"
        )
    return number


def _alternatives(value: object) -> tuple[str, ...]:
    if not isinstance(value, list | tuple):
        raise ValueError(f"expected a list of texts, found {kind_of(value)}")
    if not value:
        raise ValueError("the list is empty, so no answer could pass")
    try:
        return tuple(map(_filled, value))
    except ValueError as error:
        raise ValueError(f"an item of the list: {error}") from None


def _no_value(value: object) -> str:
    if is_given(value) and value != "":
        raise ValueError("is_json takes no value, and checks no schema")
    return ""


def _rubric(value: object) -> str:
    rubric = bounded_text(as_written(value), MAX_PROMPT_BYTES)
    if not rubric.strip():
        raise ValueError("is empty; say what the judge should look for")
    return rubric


VALUE_CHECKS: dict[str, Callable[[object], Value]] = {
    "contains": _filled,
    "icontains": _filled,
    "not_contains": _filled,
    "equals": as_written,
    "regex": _pattern,
    "min_length": whole_number(0, _MAX_LENGTH),
    "not_icontains": _filled,
    "not_regex": _pattern,
    "starts_with": _filled,
    "max_length": whole_number(0, _MAX_LENGTH),
    "contains_any": _alternatives,
    "number": _number,
    "is_json": _no_value,
    RUBRIC: _rubric,
}
