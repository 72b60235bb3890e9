"""What became of each of a command's runs, and their cases side by side."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Literal

from evals.content import Metric, SuiteDraft, Task
from evals.results.case_results import CaseResult
from evals.results.comparison import Change, Comparison, pairs_of
from evals.results.pairing import Match, fingerprint, match_fingerprints, same_places
from evals.results.run_result import RunResult
from evals.results.statistics import is_clearly_lower
from evals.scoring.kinds import KINDS

AllowedDrop = Fraction | Literal["chance"]  # a share of the cases, or any drop that chance explains


def title_of(model: str, variant: str | None) -> str:
    return f"{model} / {variant}" if variant else model


def has_points(task: Task, metric: str) -> bool:
    """Whether its points are worth showing. A plain case earns some too, but only its verdict counts."""
    is_graded = any(item.weight != 1 or KINDS[item.type].is_code for item in task.assertions)
    return metric == Metric.MEAN or is_graded or task.threshold is not None


@dataclass(frozen=True)
class BaselineComparison(Comparison):
    """From the run that a gate compares with. Both the shared cases and the whole score must hold."""

    title: str  # what a reader calls that run
    run_id: str
    ran_at: str | None
    allowed_drop: AllowedDrop

    @property
    def drop(self) -> Fraction:
        """On the shared cases or of the whole score, whichever fell further. Negative for a rise in both."""
        return -min(self.difference, self.rise or Fraction(0))

    @property
    def fails(self) -> bool:
        if self.allowed_drop != "chance":
            return self.drop > self.allowed_drop and self.drop - self.allowed_drop >= self.rounding
        before, after = ((float(passed), asked) for passed, asked in self.scores)
        return self.is_significant_drop or (self.is_partial and is_clearly_lower(after, before))


@dataclass(frozen=True)
class Outcome:
    model: str  # as it was asked for, which may be an alias
    variant: str | None
    asked: SuiteDraft = field(repr=False)  # the cases and settings
    run: RunResult | None = None
    refusal: str | None = None  # why there is no run, or in plainer words why it failed
    baseline: BaselineComparison | None = field(default=None, repr=False)
    faults: Sequence[str] = ()  # the gates that it failed, in words
    is_misconfigured: bool = False  # it failed on a wrong key, model or address
    # Of the caller's code, for each case that it failed on. It can quote an answer, so it is treated as one.
    traceback: str = field(default="", repr=False)

    @property
    def title(self) -> str:
        return title_of(self.model, self.variant)

    @property
    def problem(self) -> str | None:
        """Why it did not complete."""
        if self.run and self.run.status != "completed" and not self.refusal:
            return f"{self.run.error_class}: {self.run.error_message}"
        return self.refusal

    @property
    def completed(self) -> RunResult | None:
        return None if self.problem else self.run

    @cached_property
    def has_points(self) -> bool:
        return any(has_points(task, self.asked.settings.metric) for task in self.asked.tasks)

    @cached_property
    def changes(self) -> dict[int, Change]:
        """By case, against the baseline or else the previous run."""
        if not (run := self.completed):
            return {}
        added = dict.fromkeys(self.baseline.indexes_of(Change.ADDED) if self.baseline else (), Change.ADDED)
        found = self.baseline or run
        return added | dict.fromkeys(found.fixed, Change.FIXED) | dict.fromkeys(found.broken, Change.BROKEN)

    def case(self, index: int | None) -> CaseResult | None:
        return None if self.run is None or index is None else self.run.cases.get(index)


@dataclass(frozen=True, slots=True)
class Row:
    task: Task  # as the first run that has it asked it
    indexes: list[int | None]  # in each run's own cases


@dataclass(frozen=True)
class Outcomes:
    """All that a command made. Variants may word or choose their cases differently, so rows are matched."""

    name: str
    each: Sequence[Outcome]
    reasons: Sequence[str] = ()  # why the command failed

    @property
    def is_by_mean(self) -> bool:
        return any(each.asked.settings.metric == Metric.MEAN for each in self.each)

    @cached_property
    def rows(self) -> list[Row]:
        """The first run's cases in order, then those that it lacks."""
        rows: list[Row] = []
        for place, outcome in enumerate(self.each):
            for row, index in _matches([row.task for row in rows], outcome.asked.tasks):
                if row is None and index is not None:
                    rows.append(Row(outcome.asked.tasks[index], [None] * len(self.each)))
                rows[-1 if row is None else row].indexes[place] = index
        return rows

    @cached_property
    def against_first(self) -> list[Comparison | None]:
        """For each run. None for the first itself, and where either did not complete."""
        first = self.each[0].completed
        comparisons: list[Comparison | None] = [None] * len(self.each)
        for place, outcome in enumerate(self.each):
            if place and first and (run := outcome.completed):
                matches = ((row.indexes[0], row.indexes[place]) for row in self.rows)
                points = (first.points, run.points) if run.is_by_mean else None
                pairs = pairs_of(first.verdicts, run.verdicts, matches, points)
                comparisons[place] = Comparison(pairs, is_complete=True)
        return comparisons

    def disagree_on(self, row: Row) -> bool:
        """Whether two runs passed different shares of a case's samples, or by `metric` of its points."""
        cases = (outcome.case(index) for outcome, index in zip(self.each, row.indexes, strict=True))
        scored = (case for case in cases if case and case.verdicts)
        return len({case.points_bps if self.is_by_mean else case.passes / case.asked for case in scored}) > 1


def _matches(earlier: Sequence[Task], tasks: Sequence[Task]) -> Iterable[Match]:
    if not earlier:
        return [(None, index) for index in range(len(tasks))]
    if list(earlier) == list(tasks):
        return same_places(len(tasks))
    in_rows, in_tasks = (list(map(fingerprint, side)) for side in (earlier, tasks))
    return match_fingerprints(in_rows, in_tasks, by_assertions=True)
