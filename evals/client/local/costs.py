"""What a run costs its caller, where that is not what its receipts say."""

import json
from collections.abc import Iterable
from dataclasses import replace

from catalogue.pricing import Price, Usage
from evals.content import Task
from evals.models import Run
from evals.results.run_result import RunResult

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


def unknown(result: RunResult, *, of_answers: bool) -> RunResult:
    """The receipts of a model with no known price say zero, which no reader should take for its cost."""
    result = replace(result, cost_micro_usd=None)
    if not of_answers:
        return result
    results = tuple(replace(each, cost_micro_usd=None) for each in result.results)
    return replace(result, answer_cost_micro_usd=None, results=results)


def with_overruns(result: RunResult, run: Run) -> RunResult:
    """A receipt's cost stops at its hold, but the provider bills the caller for every token."""
    total, of_answers = 0, {}
    for call in map(json.loads, run.chain.receipts.values_list("payload", flat=True)):
        kinds = ("prompt", "completion", "cached", "cache_write")
        usage = Usage(**{f"{kind}_tokens": call[f"{kind}_tokens"] for kind in kinds})
        # An application states its cost, and has no price.
        total += (cost := max(call["cost_micro_usd"], Price(**call["price"]).cost_micro_usd(usage)))
        if call["task"]["role"] == "answer":
            of_answers[call["task"]["index"]] = cost
    if total <= (result.cost_micro_usd or 0):
        return result
    results = tuple(
        replace(
            each, cost_micro_usd=of_answers.get(each.index * run.samples + each.sample, each.cost_micro_usd)
        )
        for each in result.results
    )
    result = replace(result, results=results, notes=[*result.notes, _OVERRUN])
    return replace(result, cost_micro_usd=total, answer_cost_micro_usd=sum(of_answers.values()))
