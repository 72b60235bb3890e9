"""What is worked out once from a suite's cases, so that a page, a poll or a quote need not parse them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evals.asking.ceilings import Holds
from evals.asking.requests import request_for
from evals.content import OPTIONS, Settings, Task, in_effect
from evals.results.pairing import fingerprint
from evals.scoring import judge
from sable.canonical import compact_json, sha256_hex

# Raise it when the same cases would get another outline or other entries. Stored ones are then made again.
FORMAT = 4


@dataclass(frozen=True, slots=True)
class Outline:
    """Of all the cases together, under one variant's settings. It holds at any price."""

    holds: Holds
    options: Sequence[str]  # those of `OPTIONS` that any case sends
    unchecked: int  # cases with no assertions
    is_plain: bool  # every case is a bare prompt, with no id or tags

    @classmethod
    def of(cls, tasks: Sequence[Task], settings: Settings) -> "Outline":
        requests, sent = [request_for(task, settings) for task in tasks], set[str]()
        for request in requests:
            text = request.task.request
            if text and any(name not in sent and f'"{name}"' in text for name in OPTIONS):
                sent.update(in_effect(request.task.asked))
        return cls(
            Holds.of(requests),
            options=[name for name in OPTIONS if name in sent],
            unchecked=sum(not task.assertions for task in tasks),
            is_plain=not any(task.request or task.id or task.tags for task in tasks),
        )

    @classmethod
    def from_text(cls, text: str) -> "Outline":
        calls, first_task, *rest = json.loads(text)
        return cls(Holds(calls, first_task), *rest)

    @property
    def text(self) -> str:
        facts = (self.options, self.unchecked, self.is_plain)
        return compact_json([self.holds.calls, self.holds.first_task, *facts])


class Entry(NamedTuple):
    """Of one case."""

    start: int  # where it is in the canonical text
    id: str | None
    tags: Sequence[str]
    is_checked: bool
    fingerprint: str


def entries_text(tasks: Sequence[Task], canonical: str) -> str:
    placed = zip(_starts(canonical), tasks, strict=True)
    return compact_json(
        [Entry(start, task.id, task.tags, bool(task.assertions), fingerprint(task)) for start, task in placed]
    )


def entries_from_text(text: str) -> list[Entry]:
    return [Entry(*fields) for fields in json.loads(text)]


def edition() -> str:
    """The judge's holds include its wording, so a new template outdates an outline too."""
    return sha256_hex(f"{FORMAT} {judge.ONE_RUBRIC.sha256} {judge.SEVERAL_RUBRICS.sha256}")


def _starts(canonical: str) -> Iterator[int]:
    decoder, start = json.JSONDecoder(), len("[")
    while start < len(canonical) - len("]"):
        yield start
        start = decoder.raw_decode(canonical, start)[1] + len(",")
