"""The work to compile a schema, roughly, from its text alone. It errs on the heavy side."""

import json
import re
from collections.abc import Iterator
from typing import Any

from sable.reading import patterns

_VALUE_WEIGHT = 8
_CHARS_PER_WEIGHT = 20
_UNKNOWN_WEIGHT = 10**9
_CASELESS = re.compile(r"\(\?[a-zA-Z-]*i")


def schema_weight(stored: str) -> int:
    """On the scale of `patterns.weight`. `stored` may also be a call that holds a schema."""
    if '"unevaluated' in stored:  # the library copies all that it covers, which references can multiply
        return _UNKNOWN_WEIGHT
    values = stored.count(",") + stored.count("{") + stored.count("[")
    written = _patterns_in(json.loads(stored)) if '"pattern' in stored else ()
    return _VALUE_WEIGHT * values + len(stored) // _CHARS_PER_WEIGHT + sum(map(_pattern_weight, {*written}))


def _patterns_in(node: Any) -> Iterator[str]:
    """Wherever they stand, since a `$ref` can lead anywhere."""
    if isinstance(node, dict):
        if isinstance(node.get("pattern"), str):
            yield node["pattern"]
        if isinstance(node.get("patternProperties"), dict):
            yield from node["patternProperties"]
        node = list(node.values())
    for item in node if isinstance(node, list) else ():
        yield from _patterns_in(item)


def _pattern_weight(pattern: str) -> int:
    """This engine must compile each Unicode class, and folds the case of a class letter by letter."""
    classes = patterns.unicode_classes(pattern)
    folded = classes + pattern.count("[") if _CASELESS.search(pattern) else 0
    return patterns.weight(pattern) * (10 if classes else 1) + patterns.PLAIN_WEIGHT * folded
