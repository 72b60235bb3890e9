"""The parts of a document in which numbers, `true`, `false` and `null` keep their JSON types."""

import math
from typing import Any

from sable.errors import InvalidInput
from sable.limits import MAX_NESTING
from sable.reading.bounds import TOO_DEEP
from sable.reading.documents import Number, parse_json, parse_yaml
from sable.reading.faults import quoted
from sable.reading.fields import Bare, Null, kind_of, text

_MOST_DIGITS = 400


def json_value(node: object, depth: int = 0) -> Any:
    """Plain Python values, from a parsed tree or from such values. Raises ValueError with the cause."""
    if node is None or isinstance(node, Null):
        return None
    if isinstance(node, Bare | Number):
        return node.lower() == "true" if node.isalpha() else _number(node)
    if isinstance(node, str):
        return text(node)
    if isinstance(node, int | float):
        return node if isinstance(node, int) else _number(repr(node))
    if depth >= MAX_NESTING:
        raise ValueError(f"is {TOO_DEEP}")
    if isinstance(node, dict):
        return {text(key): json_value(value, depth + 1) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [json_value(item, depth + 1) for item in node]
    raise ValueError(f"expected JSON, found {kind_of(node)} that JSON cannot hold")


def _number(written: str) -> int | float:
    if len(written) <= _MOST_DIGITS:
        number = int(written) if written.lstrip("+-").isdecimal() else float(written)
        if isinstance(number, int) or math.isfinite(number):
            return number
    raise ValueError(f"the number {quoted(written)} is out of range; if it is text, put it in quotes")


def structure(value: object) -> Any:
    """As `json_value`, but text is read as the JSON or YAML that it holds, as in a cell or a form."""
    if type(value) is not str:
        return json_value(value)
    try:
        return json_value(_parsed(value))
    except InvalidInput as error:
        raise ValueError(str(error.faults[0])) from None


def _parsed(written: str) -> Any:
    if not written.lstrip().startswith(("{", "[")):
        return parse_yaml(written, is_inner=True)
    try:
        return parse_json(written)
    except InvalidInput:
        if '"' in written[:20]:  # meant as JSON, so JSON's message fits best
            raise
        return parse_yaml(written, is_inner=True)
