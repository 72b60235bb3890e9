"""Two runs, case by case. A case is known by its id or else its content, so no edit pairs falsely."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from evals.content import Task
from evals.models import Run
from evals.notes import across_runs
from evals.scoring.statistics import mcnemar_p_value
from evals.verdicts import passes_by_case


class Change(StrEnum):
    SAME = "same"
    FIXED = "fixed"
    BROKEN = "broken"
    ADDED = "added"
    REMOVED = "removed"
    UNKNOWN = "unknown"  # one of the runs has no verdict for it


@dataclass(frozen=True, slots=True)
class Pair:
    a_index: int | None
    b_index: int | None
    a_passed: bool | None  # in every sample
    b_passed: bool | None
    a_passes: int = 0  # how many samples
    b_passes: int = 0

    @property
    def change(self) -> Change:
        if self.a_index is None:
            return Change.ADDED
        if self.b_index is None:
            return Change.REMOVED
        if self.a_passed is None or self.b_passed is None:
            return Change.UNKNOWN
        before, after = (self.a_passed, self.a_passes), (self.b_passed, self.b_passes)
        if before == after:
            return Change.SAME
        return Change.FIXED if after > before else Change.BROKEN


@dataclass(frozen=True, slots=True)
class Comparison:
    """From run `a` to run `b`. `fixed` and `broken` are indexes of `b`."""

    a: Run
    b: Run
    pairs: list[Pair]
    fixed: list[int]
    broken: list[int]
    p_value: float | None  # None unless both completed, since what a failed run got through is no fair sample

    @property
    def notes(self) -> list[str]:
        return across_runs(self.a.scorer, self.b.scorer, self.a.samples, self.b.samples)

    @property
    def samples(self) -> int:
        return _shared_samples(self.a, self.b)

    def task_of(self, pair: Pair) -> Task:
        if pair.b_index is not None:
            return self.b.revision.tasks[pair.b_index]
        assert pair.a_index is not None
        return self.a.revision.tasks[pair.a_index]


def match_cases(a: Sequence[Task], b: Sequence[Task]) -> list[tuple[int | None, int | None]]:
    """Indexes in the order of `b`, then those that only `a` has. Duplicates pair by their occurrence."""
    places: defaultdict[object, deque[int]] = defaultdict(deque)
    for index, task in enumerate(a):
        places[_identity(task)].append(index)
    kept = [
        (found.popleft() if (found := places[_identity(task)]) else None, index)
        for index, task in enumerate(b)
    ]
    removed = sorted(index for indexes in places.values() for index in indexes)
    return [*kept, *((index, None) for index in removed)]


def _identity(task: Task) -> object:
    return task.id or (task.request or task.prompt, task.assertions)


def _shared_samples(a: Run, b: Run) -> int:
    """More samples have more chances to fail, so the test is fair only over equal numbers of them."""
    return min(a.samples, b.samples)


def compare(a: Run, b: Run) -> Comparison:
    matches: Sequence[tuple[int | None, int | None]]
    if a.revision_id == b.revision_id:
        a.revision = b.revision  # so that the cases are parsed at most once
    if a.revision.tasks_sha256 == b.revision.tasks_sha256:
        matches = [(index, index) for index in range(b.case_count)]
    else:
        matches = match_cases(a.revision.tasks, b.revision.tasks)
    samples = _shared_samples(a, b)
    in_a, in_b = passes_by_case(a, samples), passes_by_case(b, samples)
    pairs = [
        _pair(i, j, None if i is None else in_a.get(i), None if j is None else in_b.get(j), samples)
        for i, j in matches
    ]
    fixed, broken = _indexes(pairs, Change.FIXED), _indexes(pairs, Change.BROKEN)
    completed = a.ending == b.ending == Run.Ending.COMPLETED
    p_value = mcnemar_p_value(len(fixed), len(broken)) if completed else None
    return Comparison(a, b, pairs, fixed, broken, p_value)


def _pair(i: int | None, j: int | None, a_passes: int | None, b_passes: int | None, samples: int) -> Pair:
    a_passed, b_passed = (None if passes is None else passes == samples for passes in (a_passes, b_passes))
    return Pair(i, j, a_passed, b_passed, a_passes or 0, b_passes or 0)


def _indexes(pairs: list[Pair], change: Change) -> list[int]:
    return [pair.b_index for pair in pairs if pair.b_index is not None and pair.change is change]
