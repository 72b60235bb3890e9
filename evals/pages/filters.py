"""Which cases a query keeps. A page and its export both ask here, so that they cannot disagree."""

from collections.abc import Callable
from dataclasses import dataclass

from django.db.models import Count, F, Q
from django.http import HttpRequest, QueryDict

from evals.content import Task
from evals.models import Run
from evals.pages.asked import texts_of
from evals.results.comparison import Change, Pair
from evals.runs.comparisons import RunComparison
from evals.runs.reading import task_receipts
from evals.suites.indexes import entries_of

_OF_RESULTS = {
    "all": Q(),
    "unchecked": Q(),
    "failures": Q(failures__gt=0),
    "flaky": Q(failures__gt=0, passes__gt=0),
}
_OF_PAIRS: dict[str, Callable[[RunComparison, Pair], bool]] = {
    "all": lambda compared, pair: True,
    "failures": lambda compared, pair: False in (pair.a_passed, pair.b_passed),
    "differences": lambda compared, pair: is_a_difference(compared, pair),
}


@dataclass(frozen=True, slots=True)
class Filter:
    show: str
    tag: str

    @classmethod
    def of_results(cls, request: HttpRequest) -> "Filter":
        show = request.GET.get("show", "")
        return cls(show if show in _OF_RESULTS else "all", request.GET.get("tag", ""))

    @classmethod
    def of_pairs(cls, request: HttpRequest) -> "Filter":
        show = request.GET.get("show", "")
        return cls(show if show in _OF_PAIRS else "all", request.GET.get("tag", ""))

    @property
    def query(self) -> QueryDict:
        """Empty if it keeps every case."""
        query = QueryDict(mutable=True)
        if self.show != "all":
            query["show"] = self.show
        if self.tag:
            query["tag"] = self.tag
        return query


def kept_cases(run: Run, wanted: Filter) -> list[int]:
    """The indexes of those that have a verdict."""
    show, tag = wanted.show, wanted.tag
    by_case = task_receipts(run).filter(passed__isnull=False).values(case=F("task_index") / run.samples)
    counted = by_case.annotate(
        passes=Count("pk", filter=Q(passed=True)), failures=Count("pk", filter=Q(passed=False))
    )
    indexes = counted.filter(_OF_RESULTS[show]).order_by("case").values_list("case", flat=True)
    entries = entries_of(run.revision)
    return [
        index
        for index in indexes
        if (not tag or tag in entries[index].tags) and not (show == "unchecked" and entries[index].is_checked)
    ]


def kept_pairs(compared: RunComparison, wanted: Filter) -> list[Pair]:
    return [
        pair
        for pair in compared.pairs
        if _OF_PAIRS[wanted.show](compared, pair)
        and (not wanted.tag or wanted.tag in compared.entry_of(pair).tags)
    ]


def is_a_difference(compared: RunComparison, pair: Pair) -> bool:
    return pair.change is not Change.SAME and not _is_unchecked(compared, pair)


def mentions(task: Task, query: str) -> bool:
    assertions = (f"{item.type} {item.value}" for item in task.assertions)
    return query.casefold() in "\n".join((*texts_of(task), task.id or "", *task.tags, *assertions)).casefold()


def _is_unchecked(compared: RunComparison, pair: Pair) -> bool:
    """Whether the case has no assertions in both runs. Its lack of a verdict is then no difference."""
    if pair.a_index is None or pair.b_index is None or not (compared.a.unchecked and compared.b.unchecked):
        return False
    return not (
        entries_of(compared.a.revision)[pair.a_index].is_checked or compared.entry_of(pair).is_checked
    )
