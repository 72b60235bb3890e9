"""Two stored runs, case by case."""

from dataclasses import dataclass

from evals.asking.outlines import Entry
from evals.content import Task
from evals.models import Revision, Run
from evals.results.comparison import Comparison, Pair, pairs_of
from evals.results.model_changes import ModelChange, model_change_between
from evals.results.pairing import match_fingerprints, same_places
from evals.results.statistics import WHOLE_BPS
from evals.runs.notes import across_runs, notes_on_metrics
from evals.runs.reading import case_points, case_verdicts
from evals.suites.indexes import entries_of, task_at


@dataclass(frozen=True)
class RunComparison(Comparison):
    a: Run
    b: Run

    @property
    def notes(self) -> list[str]:
        notes = across_runs(self.a.scorer, self.b.scorer, self.a.samples, self.b.samples)
        return notes + notes_on_metrics(*(run.metric for run in _in_order(self.a, self.b)))

    @property
    def metric(self) -> str:
        return _in_order(self.a, self.b)[-1].metric

    @property
    def model_change(self) -> ModelChange | None:
        return model_change_between(self.a, self.b)

    @property
    def change_bps(self) -> int | None:
        """Of the whole score, which also counts the cases that only one run has."""
        return round(WHOLE_BPS * self.rise) if self.is_complete and self.rise is not None else None

    @property
    def tone(self) -> str:
        """A drop in either the score or the paired cases is never shown as good."""
        if self.model_change:  # neither got better or worse
            return ""
        if self.difference < 0 or (self.change_bps or 0) < 0:
            return "error" if self.is_significant_drop else "warning"
        return "success" if self.difference > 0 and self.change_bps is not None else ""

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


def compare(a: Run, b: Run) -> RunComparison:
    if a.revision_id == b.revision_id:
        a.revision = b.revision  # so that the cases are read at most once
    if a.revision.tasks_sha256 == b.revision.tasks_sha256:
        matches = same_places(b.case_count)
    else:
        in_a, in_b = ([entry.fingerprint for entry in entries_of(run.revision)] for run in (a, b))
        matches = match_fingerprints(in_a, in_b)
    points = (case_points(a), case_points(b)) if _in_order(a, b)[-1].is_by_mean else None
    pairs = pairs_of(case_verdicts(a), case_verdicts(b), matches, points)
    return RunComparison(pairs, a.ending == b.ending == Run.Ending.COMPLETED, a, b)


def _in_order(a: Run, b: Run) -> list[Run]:
    """The later run's metric applies, whichever way round they are compared."""
    return sorted([a, b], key=lambda run: run.number if a.suite_id == b.suite_id else run.ran_at.timestamp())
