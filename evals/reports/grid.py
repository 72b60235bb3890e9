"""Several runs side by side. Variants may word or choose their cases differently, so rows are matched."""

from collections.abc import Sequence
from dataclasses import dataclass

from evals.client.outcomes import ModelOutcome
from evals.content import Task
from evals.results.differences import Difference
from evals.results.pairing import fingerprint, match_fingerprints


@dataclass(frozen=True, slots=True)
class Row:
    task: Task  # as the first run that has it asked it
    indexes: list[int | None]  # in each run's own cases


def rows_of(outcomes: Sequence[ModelOutcome], usual: Sequence[Task] = ()) -> list[Row]:
    """The first run's cases in order, then those that it lacks. `usual` serves a run that names none."""
    rows: list[Row] = []
    for place, outcome in enumerate(outcomes):
        tasks = outcome.tasks or usual
        for row, index in _places(rows, tasks):
            if row is None and index is not None:
                rows.append(Row(tasks[index], [None] * len(outcomes)))
            rows[-1 if row is None else row].indexes[place] = index
    return rows


def against_first(outcomes: Sequence[ModelOutcome], rows: Sequence[Row]) -> list[Difference | None]:
    """For each run, how it differs from the first. None for the first, and where either has no score."""
    first = outcomes[0]
    return [
        Difference.between(first.title, first.run, outcome.run, [_match(row, place) for row in rows])
        if place and first.run and outcome.run and not (first.problem or outcome.problem)
        else None
        for place, outcome in enumerate(outcomes)
    ]


def _match(row: Row, place: int) -> tuple[int | None, int | None]:
    return row.indexes[0], row.indexes[place]


def _places(rows: Sequence[Row], tasks: Sequence[Task]) -> list[tuple[int | None, int | None]]:
    if not rows:
        return [(None, index) for index in range(len(tasks))]
    if [row.task for row in rows] == list(tasks):
        return [(index, index) for index in range(len(tasks))]
    earlier = [fingerprint(row.task) for row in rows]
    return match_fingerprints(earlier, list(map(fingerprint, tasks)), by_assertions=True)
