"""A suite's variants, each with its latest score and how that differs from the first's."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Max, QuerySet

from evals.content import SuiteDraft, Variant
from evals.models import Run, Suite
from evals.pages.differences import contents_of
from evals.runs.comparisons import RunComparison, compare
from evals.runs.lifecycle import runs_of
from evals.suites.indexes import ceiling_of
from evals.suites.quotes import ceiling_today


@dataclass(frozen=True, slots=True)
class Side:
    variant: Variant  # without its cases
    run: Run | None  # the latest that completed
    later: Run | None  # one since then that is open or failed
    is_stale: bool  # `run` asked something other than the variant does now
    comparison: RunComparison | None
    own_cases: int = 0  # 0 if it asks the suite's


def sides_of(suite: Suite) -> list[Side]:
    revisions = suite.current.each_variant
    history = runs_of(suite.account).filter(suite=suite, variant__in=[each.variant for each in revisions])
    latest, completed = _last_of_each(history), _last_of_each(history.filter(ending=Run.Ending.COMPLETED))
    contents = contents_of(run.revision_id for run in completed.values())
    first = completed.get(revisions[0].variant) if revisions else None
    sides = []
    for revision, variant in zip(revisions, suite.draft_without_cases.variants, strict=True):
        run, last = completed.get(revision.variant), latest.get(revision.variant)
        is_stale = run is not None and contents[run.revision_id] != (revision.tasks_sha256, revision.settings)
        comparison = None
        if first and run and run != first and first.total and run.total:
            comparison = compare(first, run)
        own_cases = revision.total if revision.index.has_cases else 0
        sides.append(Side(variant, run, None if last == run else last, is_stale, comparison, own_cases))
    return sides


def summed_ceiling(draft: SuiteDraft) -> int | None:
    """Of one run of each variant. None if there are not several, or if one cannot run now."""
    if len(draft.variants) < 2:
        return None
    return _sum([ceiling_today(asked) for asked in draft.each_variant().values()])


def saved_summed_ceiling(suite: Suite) -> int | None:
    variants = suite.current.each_variant
    return _sum([ceiling_of(suite, each) for each in variants]) if len(variants) > 1 else None


def _sum(ceilings: Sequence[int | None]) -> int | None:
    return None if None in ceilings else sum(filter(None, ceilings))


def _last_of_each(runs: QuerySet[Run]) -> dict[str, Run]:
    numbers = runs.values("variant").annotate(last=Max("number")).values("last")
    return {run.variant: run for run in runs.filter(number__in=numbers)}
