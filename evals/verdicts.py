"""A run's results, read from its receipts. Nothing else records them."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

from evals.content import Task
from evals.models import Run
from evals.scoring.assertions import Assertion
from evals.scoring.judge import CUT_SHORT
from receipts.models import Receipt


@dataclass(frozen=True, slots=True)
class Verdict:
    index: int
    failed_assertions: tuple[int, ...]
    request_id: str  # of the receipt that signs it

    def failures_in(self, task: Task) -> list[Assertion]:
        return [task.assertions[place] for place in self.failed_assertions]


def verdict_receipts(run: Run) -> QuerySet[Receipt]:
    return Receipt.objects.filter(chain_id=run.chain_id, passed__isnull=False).order_by("task_index")


def read_verdicts(receipts: QuerySet[Receipt]) -> Iterator[Verdict]:
    for request_id, payload in receipts.values_list("request_id", "payload"):
        task = json.loads(payload)["task"]
        yield Verdict(task["index"], tuple(task["failed_assertions"]), request_id)


def cut_short(run: Run, indexes: Iterable[int | None]) -> dict[int, str]:
    """The finish reasons of those of these cases whose answers were truncated or filtered."""
    if not (run.chain.truncated or run.chain.filtered):
        return {}
    calls = (
        receipt.facts for receipt in Receipt.objects.filter(chain_id=run.chain_id, task_index__in=indexes)
    )
    answers = (
        call for call in calls if call["task"]["role"] == "answer" and call["finish_reason"] in CUT_SHORT
    )
    return {call["task"]["index"]: call["finish_reason"] for call in answers}


def passed_by_index(run: Run) -> dict[int, bool]:
    """A case with no verdict is absent."""
    rows: Any = verdict_receipts(run).values_list("task_index", "passed")
    return dict(rows)
