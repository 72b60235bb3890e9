"""Makes a command's runs one after another, within one cost limit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evals.client.backends import Backend, Misconfigured, RunOptions
from evals.client.selection import Column
from evals.results.outcomes import Outcome
from sable.errors import SableError, Unreachable


def run_each(backend: Backend, columns: Sequence[Column], options: RunOptions) -> Iterator[Outcome]:
    """A refusal is raised while nothing is spent. After that it is one run's outcome, and the rest go on."""
    left = options.max_cost_micro_usd
    for column in columns:
        outcome = Outcome(column.model, column.variant, column.asked)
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
            left = max(0, left - (outcome.run.cost_micro_usd or 0))
        yield outcome
