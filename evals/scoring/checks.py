"""The checks that take more than a line. Published policies depend on every result, so change none."""

import json
import re
from decimal import Decimal
from typing import NoReturn

_NUMBER = re.compile(r"-?[0-9][0-9,]*(?:\.[0-9]+)?")
# Fixed here, because the depth at which Python's parser gives up differs between interpreters.
_DEEPEST_JSON = 64


def is_number(text: str) -> bool:
    """Whether `text` can be the value of a `number` assertion."""
    return _NUMBER.fullmatch(text) is not None


def is_last_number(answer: str, expected: str) -> bool:
    numbers = _NUMBER.findall(answer)
    return bool(numbers) and Decimal(numbers[-1].replace(",", "")) == Decimal(expected.replace(",", ""))


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError("NaN and Infinity are not JSON")


def is_json(answer: str, _: str) -> bool:
    try:
        level = [json.loads(answer, parse_int=str, parse_constant=_refuse_constant)]
    except (ValueError, RecursionError):
        return False
    for _depth in range(_DEEPEST_JSON):
        containers = [node for node in level if isinstance(node, dict | list)]
        level = [item for node in containers for item in (node.values() if isinstance(node, dict) else node)]
    return not any(isinstance(node, dict | list) for node in level)
