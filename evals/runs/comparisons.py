"""Two stored runs, case by case."""

from collections.abc import Sequence
from dataclasses import dataclass

from evals.asking.outlines import Entry
from evals.content import Task
from evals.models import Revision, Run
from evals.results.pairing import Change, Match, Pair, fingerprint, indexes_of, match_fingerprints, pairs_of
from evals.results.statistics import mcnemar_p_value
from evals.runs.notes import across_runs
from evals.runs.verdicts import passes_by_case
from evals.suites.indexes import entries_of, task_at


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
        return task_at(*self._place_of(pair))

    def entry_of(self, pair: Pair) -> Entry:
        revision, index = self._place_of(pair)
        return entries_of(revision)[index]

    def _place_of(self, pair: Pair) -> tuple[Revision, int]:
        if pair.b_index is not None:
            return self.b.revision, pair.b_index
        assert pair.a_index is not None
        return self.a.revision, pair.a_index


def match_cases(a: Sequence[Task], b: Sequence[Task]) -> list[Match]:
    return match_fingerprints(list(map(fingerprint, a)), list(map(fingerprint, b)))


def _shared_samples(a: Run, b: Run) -> int:
    """More samples have more chances to fail, so the test is fair only over equal numbers of them."""
    return min(a.samples, b.samples)


def compare(a: Run, b: Run) -> Comparison:
    matches: Sequence[Match]
    if a.revision_id == b.revision_id:
        a.revision = b.revision  # so that the cases are read at most once
    if a.revision.tasks_sha256 == b.revision.tasks_sha256:
        matches = [(index, index) for index in range(b.case_count)]
    else:
        in_a, in_b = ([entry.fingerprint for entry in entries_of(run.revision)] for run in (a, b))
        matches = match_fingerprints(in_a, in_b)
    samples = _shared_samples(a, b)
    pairs = pairs_of(matches, passes_by_case(a, samples), passes_by_case(b, samples), samples)
    fixed, broken = indexes_of(pairs, Change.FIXED), indexes_of(pairs, Change.BROKEN)
    completed = a.ending == b.ending == Run.Ending.COMPLETED
    p_value = mcnemar_p_value(len(fixed), len(broken)) if completed else None
    return Comparison(a, b, pairs, fixed, broken, p_value)
