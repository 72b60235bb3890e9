"""A run's verdicts as its pages show them, with each case's samples together."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Count, F, Q

from evals.content import Task
from evals.models import Run
from evals.runs.verdicts import Verdict, read_verdicts, task_receipts, verdict_receipts
from evals.scoring.assertions import Assertion
from evals.suites.indexes import entries_of, task_at

_FILTERS = {"failures": Q(failures__gt=0), "flaky": Q(failures__gt=0, passes__gt=0)}


@dataclass(frozen=True, slots=True)
class CaseResult:
    index: int
    task: Task
    samples: int
    verdicts: list[Verdict]  # fewer than `samples` if the run stopped part of the way

    @property
    def is_checked(self) -> bool:
        """With no assertions to fail, a case's receipts say that it passed."""
        return bool(self.task.assertions)

    @property
    def passes(self) -> int:
        return sum(self.is_checked and not verdict.failed_assertions for verdict in self.verdicts)

    @property
    def unscored(self) -> int:
        return self.samples - len(self.verdicts)

    @property
    def is_flaky(self) -> bool:
        return 0 < self.passes < len(self.verdicts)

    @property
    def finish_reasons(self) -> list[str]:
        return sorted({verdict.finish_reason for verdict in self.verdicts})

    @property
    def failures(self) -> list[tuple[Assertion, list[int]]]:
        """Each assertion that failed, with the samples that failed it, counted from 1."""
        failing: dict[int, list[int]] = {}
        for verdict in self.verdicts:
            for place in verdict.failed_assertions:
                failing.setdefault(place, []).append(verdict.sample + 1)
        return [(self.task.assertions[place], failing[place]) for place in sorted(failing)]


def scored_cases(run: Run, show: str, tag: str = "") -> list[int]:
    """The indexes of the cases with a verdict: all, or those that `show` names and that have `tag`."""
    by_case = verdict_receipts(run).values(case=F("task_index") / run.samples)
    counted = by_case.annotate(
        passes=Count("pk", filter=Q(passed=True)), failures=Count("pk", filter=Q(passed=False))
    )
    indexes = counted.filter(_FILTERS.get(show, Q())).order_by("case").values_list("case", flat=True)
    entries = entries_of(run.revision)
    return [
        index
        for index in indexes
        if (not tag or tag in entries[index].tags) and not (show == "unchecked" and entries[index].is_checked)
    ]


def case_results(run: Run, indexes: Iterable[int | None], samples: int) -> dict[int, CaseResult]:
    """Of each case's first `samples` samples. A case with no verdict is absent."""
    calls = [
        index * run.samples + sample for index in indexes if index is not None for sample in range(samples)
    ]
    verdicts: dict[int, list[Verdict]] = {}
    for verdict in read_verdicts(task_receipts(run).filter(task_index__in=calls), run.samples):
        verdicts.setdefault(verdict.index, []).append(verdict)
    return {
        index: CaseResult(index, task_at(run.revision, index), samples, its)
        for index, its in verdicts.items()
    }
