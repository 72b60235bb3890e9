"""What a run costs its caller, where that is not what its receipts say."""

import json
from collections.abc import Iterable
from dataclasses import replace

from catalogue.pricing import Price, Usage
from evals.client.backends import RunDocument
from evals.content import Task
from evals.models import Run
from evals.runs.verdicts import task_receipts

_ASSERTION = "max_cost_usd"
_OVERRUN = (
    "The provider counted more tokens than max_tokens allows, as some do for reasoning. "
    "The cost includes them; the ceiling does not, and calls in flight can pass a cost limit."
)


def are_asserted(tasks: Iterable[Task]) -> bool:
    return any(item.type == _ASSERTION for task in tasks for item in task.assertions)


def unasserted(tasks: Iterable[Task]) -> tuple[Task, ...]:
    return tuple(
        replace(task, assertions=tuple(item for item in task.assertions if item.type != _ASSERTION))
        for task in tasks
    )


def forget(document: RunDocument, *, of_answers: bool) -> None:
    """The receipts of a model with no known price say zero, which no reader should take for its cost."""
    document["cost_micro_usd"] = document["ceiling_micro_usd"] = None
    if of_answers:
        document["answer_cost_micro_usd"] = None
    for result in document["results"] if of_answers else ():
        result["cost_micro_usd"] = None


def count_overruns(document: RunDocument, run: Run) -> None:
    """A receipt's cost stops at its hold, but the provider bills the caller for every token."""
    total, of_answers = 0, {}
    for call in map(json.loads, task_receipts(run).values_list("payload", flat=True)):
        usage = Usage(*(call[f"{kind}_tokens"] for kind in ("prompt", "completion", "cached")))
        total += (cost := Price(**call["price"]).cost_micro_usd(usage))
        if call["task"]["role"] == "answer":
            of_answers[call["task"]["index"]] = cost
    if total > document["cost_micro_usd"]:
        document["cost_micro_usd"], document["answer_cost_micro_usd"] = total, sum(of_answers.values())
        document["notes"].append(_OVERRUN)
        for result in document["results"]:
            result["cost_micro_usd"] = of_answers[result["index"] * run.samples + result["sample"]]
