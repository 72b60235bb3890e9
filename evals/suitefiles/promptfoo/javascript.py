"""Values as JavaScript reads and prints them, since that is the form in which promptfoo sends them."""

import json
import math
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

from sable.reading.documents import Number
from sable.reading.fields import Bare, Null, Numeral

_EXACT_INTEGERS = 2**53
_STRING_OR_EXPONENT = re.compile(r'"(?:[^"\\]++|\\.)*+"|([0-9.]++e[-+][0-9]++)')


def typed(node: Any) -> Any:
    """Plain values from a parsed tree, in which every scalar is still the text that was written."""
    if isinstance(node, Null):
        return None
    if isinstance(node, Bare | Number | Numeral):
        return node.lower() == "true" if node.isalpha() else _number(node)
    if isinstance(node, float) and node.is_integer() and abs(node) < _EXACT_INTEGERS:
        return int(node)
    if isinstance(node, list):
        return [typed(item) for item in node]
    if isinstance(node, dict):
        return {str(key): typed(node[key]) for key in sorted(node, key=_indexes_first)}
    return node


def printed(value: object) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return _number_text(value)
    if isinstance(value, list | tuple):
        return ",".join(map(printed, value))
    raise ValueError("a mapping would be sent as [object Object]; name one of its fields, or add | dump")


def stringified(value: object, indent: int = 0) -> str:
    separators = (",", ": " if indent else ":")
    written = json.dumps(value, ensure_ascii=False, indent=min(indent, 10) or None, separators=separators)
    # Python writes 1e-05 where JavaScript writes 0.00001.
    return _STRING_OR_EXPONENT.sub(lambda it: _number_text(float(it[1])) if it[1] else it[0], written)


def trimmed(text: str) -> str:
    return text.strip().strip("\ufeff")


def _indexes_first(key: str) -> float:
    is_index = key.isascii() and key.isdecimal() and len(key) < 10 and (key == "0" or key[0] != "0")
    return int(key) if is_index else math.inf


def _number(written: str) -> int | float | str:
    number = float(int(written, 0) if written[:2] in ("0x", "0o") else written)
    if not math.isfinite(number):
        return str(written)
    return int(number) if number.is_integer() and abs(number) < _EXACT_INTEGERS else number


def _number_text(number: float) -> str:
    if not math.isfinite(number):
        raise ValueError("a calculation gives no number; check that its variables are numbers")
    digits = Decimal(repr(float(number))).normalize()
    return "0" if not number else format(digits, "f" if 1e-6 <= abs(number) < 1e21 else "e")


def texts_in(node: Any) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list):
        for item in node.values() if isinstance(node, dict) else node:
            yield from texts_in(item)


def with_texts(node: Any, change: Callable[[str], Any]) -> Any:
    """The tree with each of its texts changed."""
    if isinstance(node, dict):
        return {key: with_texts(value, change) for key, value in node.items()}
    if isinstance(node, list):
        return [with_texts(item, change) for item in node]
    return change(node) if isinstance(node, str) else node
