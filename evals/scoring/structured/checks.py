"""The verdicts. `stored` is what `reading` gave."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from evals.scoring.structured.decoding import decode
from evals.scoring.structured.search import containers_in
from evals.scoring.structured.validators import Reading, compiled, fitting
from sable.canonical import compact_json

_FENCE = "```"


def fits_schema(answer: str, stored: str) -> bool:
    return _any_fits(_decoded([_unfenced(answer.strip())]), stored, answer)


def contains_json(answer: str, stored: str) -> bool:
    return _any_fits(containers_in(answer), stored, answer)


def _any_fits(values: Iterable[Any], stored: str, answer: str) -> bool:
    return next(fitting(values, stored, Reading.OF_AN_ANSWER, len(answer)), None) is not None


def fitting_arguments(written: Sequence[str], stored: str, reading: Reading) -> Iterator[int]:
    """The places of those that are a JSON object and fit the schema."""
    objects = {
        place: value
        for place, text in enumerate(written)
        for value in _decoded([text])
        if isinstance(value, dict)
    }
    if stored and reading is Reading.OF_A_TOOL and not _compiles(stored):
        stored = ""  # only a suite that was saved before tools' schemas were checked can have such a one
    places = list(objects)
    return (places[found] for found in fitting(objects.values(), stored, reading, sum(map(len, written))))


def _compiles(of_a_tool: str) -> bool:
    try:
        return bool(compiled(of_a_tool, Reading.OF_A_TOOL))
    except ValueError:
        return False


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
