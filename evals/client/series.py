"""Makes a command's runs one after another, within one cost limit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evals.client.backends import Backend, Misconfigured, RunOptions
from evals.client.baselines import Baseline
from evals.client.outcomes import ModelOutcome
from evals.client.selection import Column
from sable.errors import SableError, Unreachable


def run_each(backend: Backend, columns: Sequence[Column], options: RunOptions) -> Iterator[ModelOutcome]:
    """A refusal is raised while nothing is spent. After that it is one run's outcome, and the rest go on."""
    left = options.max_cost_micro_usd
    for column in columns:
        outcome = ModelOutcome(column.model, variant=column.variant, asked=column.asked)
        if backend.stop.is_set():
            yield replace(outcome, refusal="Interrupted before it began.")
            continue
        try:
            outcome = replace(outcome, run=backend.run(column, replace(options, max_cost_micro_usd=left)))
        except SableError as error:
            if not backend.has_begun:
                raise
            outcome = replace(outcome, refusal=error.message)
            if isinstance(error, Misconfigured):
                outcome = replace(outcome, run=error.run, is_misconfigured=True)
            elif left is not None and isinstance(error, Unreachable):
                left = 0  # the run may go on without us, and spend the rest
        if left is not None and outcome.run:
            left = max(0, left - outcome.run["cost_micro_usd"])
        yield outcome


def against(outcome: ModelOutcome, baseline: Baseline) -> ModelOutcome:
    """Its document then speaks of `baseline`, and no longer of whichever run came before it."""
    if not outcome.run or outcome.problem:
        return outcome
    difference = baseline.difference_of(outcome.run)
    return replace(outcome, run=outcome.run | difference.document(), baseline=difference)
