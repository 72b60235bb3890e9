"""Two stored runs, case by case."""

from collections.abc import Sequence
from dataclasses import dataclass

from evals.content import Task
from evals.models import Run
from evals.notes import across_runs
from evals.pairing import Change, Match, Pair, fingerprint, indexes_of, match_fingerprints, pairs_of
from evals.scoring.statistics import mcnemar_p_value
from evals.verdicts import passes_by_case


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


def match_cases(a: Sequence[Task], b: Sequence[Task]) -> list[Match]:
    return match_fingerprints(list(map(fingerprint, a)), list(map(fingerprint, b)))


def _shared_samples(a: Run, b: Run) -> int:
    """More samples have more chances to fail, so the test is fair only over equal numbers of them."""
    return min(a.samples, b.samples)


def compare(a: Run, b: Run) -> Comparison:
    matches: Sequence[Match]
    if a.revision_id == b.revision_id:
        a.revision = b.revision  # so that the cases are parsed at most once
    if a.revision.tasks_sha256 == b.revision.tasks_sha256:
        matches = [(index, index) for index in range(b.case_count)]
    else:
        matches = match_cases(a.revision.tasks, b.revision.tasks)
    samples = _shared_samples(a, b)
    pairs = pairs_of(matches, passes_by_case(a, samples), passes_by_case(b, samples), samples)
    fixed, broken = indexes_of(pairs, Change.FIXED), indexes_of(pairs, Change.BROKEN)
    completed = a.ending == b.ending == Run.Ending.COMPLETED
    p_value = mcnemar_p_value(len(fixed), len(broken)) if completed else None
    return Comparison(a, b, pairs, fixed, broken, p_value)
