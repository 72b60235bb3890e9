"""The verdicts. `stored` is what `reading` gave."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from evals.scoring.answers import ToolCall
from evals.scoring.structured.decoding import decode
from evals.scoring.structured.search import containers_in
from evals.scoring.structured.validators import any_fits
from sable.canonical import compact_json

_FENCE = "```"


def fits_schema(answer: str, stored: str) -> bool:
    return any_fits(_decoded([_unfenced(answer.strip())]), stored, len(answer))


def contains_json(answer: str, stored: str) -> bool:
    return any_fits(containers_in(answer), stored, len(answer))


def has_call(calls: Sequence[ToolCall], stored: str) -> bool:
    name, schema = name_and_schema(stored)
    written = [call.arguments for call in calls if call.name == name]
    objects = (value for value in _decoded(written) if isinstance(value, dict))
    return any_fits(objects, schema, sum(map(len, written)))


def _unfenced(answer: str) -> str:
    if not (answer.startswith(_FENCE) and answer.endswith(_FENCE)):
        return answer
    inside = answer.removeprefix(_FENCE).removesuffix(_FENCE).lstrip()
    return inside[4:] if inside[:4].lower() == "json" else inside


def _decoded(texts: Iterable[str]) -> Iterator[Any]:
    for text in texts:
        with suppress(ValueError):
            yield decode(text)


@lru_cache(maxsize=256)
def name_and_schema(stored: str) -> tuple[str, str]:
    call = json.loads(stored)
    return call["name"], compact_json(call["arguments"]) if "arguments" in call else ""
