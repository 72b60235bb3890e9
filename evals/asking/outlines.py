"""What is worked out once from a suite's cases, so that a page, a poll or a quote need not parse them."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from catalogue.pricing import Price, Usage
from evals.asking.requests import request_for
from evals.content import OPTIONS, Settings, Task, in_effect
from evals.results.pairing import fingerprint
from evals.scoring import judge
from sable.canonical import compact_json, sha256_hex

# Raise it when the same cases would get another outline or other entries. Stored ones are then made again.
FORMAT = 1


@dataclass(frozen=True, slots=True)
class Holds:
    """The prompt tokens that calls are held for, each with how many cases have it, in order of appearance.

    A price is applied, and rounded, for each call, so a total of tokens would not give the exact ceiling.
    """

    counts: Sequence[tuple[int, int]]

    def total_micro_usd(self, price: Price, max_tokens: int) -> int:
        return sum(price.cost_micro_usd(Usage(tokens, max_tokens)) * cases for tokens, cases in self.counts)

    def first_micro_usd(self, price: Price, max_tokens: int) -> int:
        return price.cost_micro_usd(Usage(self.counts[0][0], max_tokens)) if self.counts else 0


@dataclass(frozen=True, slots=True)
class Outline:
    """Of all the cases together, under one variant's settings. It holds at any price."""

    answers: Holds
    judgings: Holds  # one try for each case with a rubric
    is_first_judged: bool
    options: Sequence[str]  # those of `OPTIONS` that any case sends
    unchecked: int  # cases with no assertions
    is_plain: bool  # every case is a bare prompt, with no id or tags

    @classmethod
    def of(cls, tasks: Sequence[Task], settings: Settings) -> "Outline":
        answers, judgings, sent = Counter[int](), Counter[int](), set[str]()
        for task in tasks:
            request = request_for(task, settings)
            answers[request.bound.prompt_tokens] += 1
            if request.judge:
                judgings[request.judge.bound.prompt_tokens] += 1
            text = request.task.request
            if text and any(name not in sent and f'"{name}"' in text for name in OPTIONS):
                sent.update(in_effect(request.task.asked))
        return cls(
            Holds(list(answers.items())),
            Holds(list(judgings.items())),
            is_first_judged=bool(tasks and tasks[0].rubrics),
            options=[name for name in OPTIONS if name in sent],
            unchecked=sum(not task.assertions for task in tasks),
            is_plain=not any(task.request or task.id or task.tags for task in tasks),
        )

    @classmethod
    def from_text(cls, text: str) -> "Outline":
        answers, judgings, *rest = json.loads(text)
        return cls(Holds(answers), Holds(judgings), *rest)

    @property
    def text(self) -> str:
        facts = (self.is_first_judged, self.options, self.unchecked, self.is_plain)
        return compact_json([self.answers.counts, self.judgings.counts, *facts])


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
