"""A run's results, read from its receipts. Nothing else records them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import QuerySet

from evals.content import Task
from evals.models import Run
from evals.results.tallies import passes_by_task
from evals.scoring.assertions import Assertion
from evals.suites.indexes import entries_of
from receipts.chains import verdicts_in
from receipts.models import Receipt


@dataclass(frozen=True, slots=True)
class Verdict:
    index: int  # of the case
    failed_assertions: tuple[int, ...]
    request_id: str  # of the receipt that signs it
    finish_reason: str = ""  # of the answer
    sample: int = 0
    latency_ms: int | None = None  # of the answer, as is the cost
    cost_micro_usd: int | None = None

    def failures_in(self, task: Task) -> list[Assertion]:
        return [task.assertions[place] for place in self.failed_assertions]


def task_receipts(run: Run) -> QuerySet[Receipt]:
    return Receipt.objects.filter(chain_id=run.chain_id).order_by("task_index", "seq")


def verdict_receipts(run: Run) -> QuerySet[Receipt]:
    return task_receipts(run).filter(passed__isnull=False)


def read_verdicts(receipts: QuerySet[Receipt], samples: int = 1) -> Iterator[Verdict]:
    """A judged case has the facts of its answer only if its answer's receipt is among `receipts` too."""
    answers = {}
    for request_id, payload in receipts.values_list("request_id", "payload"):
        call = json.loads(payload)
        index, failed = call["task"]["index"], call["task"]["failed_assertions"]
        if call["task"]["role"] == "answer":
            answers[index] = call["finish_reason"], call["latency_ms"], call["cost_micro_usd"]
        if failed is not None:
            case, sample = divmod(index, samples)
            finish_reason, latency_ms, cost = answers.pop(index, ("", None, None))
            yield Verdict(case, tuple(failed), request_id, finish_reason, sample, latency_ms, cost)


def passed_by_index(run: Run) -> dict[int, bool]:
    return verdicts_in(run.chain_id)


def passes_by_case(run: Run, counted_samples: int | None = None) -> dict[int, int]:
    """A case with no assertions is absent."""
    passes = passes_by_task(passed_by_index(run), run.samples, counted_samples)
    if not run.unchecked:
        return passes
    entries = entries_of(run.revision)
    return {index: count for index, count in passes.items() if entries[index].is_checked}
