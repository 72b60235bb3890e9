"""Whether an answer is JSON."""

import json
from typing import NoReturn

# Fixed here, because the depth at which Python's parser gives up differs between interpreters.
_DEEPEST_JSON = 64


def refuse_constant(name: str) -> NoReturn:
    raise ValueError("NaN and Infinity are not JSON")


def is_json(answer: str, _: str) -> bool:
    try:
        level = [json.loads(answer, parse_int=str, parse_constant=refuse_constant)]
    except (ValueError, RecursionError):
        return False
    for _depth in range(_DEEPEST_JSON):
        containers = [node for node in level if isinstance(node, dict | list)]
        level = [item for node in containers for item in (node.values() if isinstance(node, dict) else node)]
    return not any(isinstance(node, dict | list) for node in level)
