"""How two runs differ in their tags' scores and their suite, and how a suite's variants differ."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from django.db.models import Max, QuerySet

from evals.content import Settings, SuiteDraft, Variant
from evals.models import Revision, Run, Suite
from evals.results.tallies import TagScore, tag_bps, tag_scores
from evals.runs.comparisons import RunComparison, compare
from evals.runs.lifecycle import runs_of
from evals.runs.reading import counts_by_tag
from evals.suites.indexes import quote_revision
from evals.suites.quotes import Quote, quote
from evals.suites.revisions import variant_keys
from sable.errors import SableError


@dataclass(frozen=True, slots=True)
class TagPair:
    tag: str
    a: TagScore | None
    b: TagScore | None

    @property
    def change_bps(self) -> int | None:
        return tag_bps(self.b) - tag_bps(self.a) if self.a and self.b else None


def tag_pairs(compared: RunComparison) -> list[TagPair]:
    def scores(run: Run) -> dict[str, TagScore]:
        counts = run.tag_counts
        if counts and run.metric != compared.metric:
            counts = counts_by_tag(run, by_mean=compared.is_of_points)
        return {score["tag"]: score for score in tag_scores(counts, run.samples)}

    in_a, in_b = scores(compared.a), scores(compared.b)
    return [TagPair(tag, in_a.get(tag), in_b.get(tag)) for tag in sorted(in_a | in_b)]


def contents_of(revision_ids: Iterable[int]) -> dict[int, tuple[str, Settings]]:
    """An edit of one variant gives all of them new revisions, so only their contents say which changed."""
    revisions = Revision.objects.filter(pk__in=revision_ids).defer("canonical_tasks", "origins")
    return {revision.pk: (revision.tasks_sha256, revision.settings) for revision in revisions}


def was_edited(a: Run, b: Run) -> bool:
    """Two suites, or two variants, differ by design and not by an edit."""
    if a.revision_id == b.revision_id or (a.suite_id, a.variant) != (b.suite_id, b.variant):
        return False
    return len(set(contents_of([a.revision_id, b.revision_id]).values())) > 1


@dataclass(frozen=True, slots=True)
class Side:
    key: int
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
    keys, variants = variant_keys(suite.current).each, suite.draft_without_cases.variants
    for key, revision, variant in zip(keys, revisions, variants, strict=True):
        run, last = completed.get(revision.variant), latest.get(revision.variant)
        is_stale = run is not None and contents[run.revision_id] != (revision.tasks_sha256, revision.settings)
        comparison = None
        if first and run and run != first and first.total and run.total:
            comparison = compare(first, run)
        own_cases = revision.total if revision.index.has_cases else 0
        sides.append(Side(key, variant, run, None if last == run else last, is_stale, comparison, own_cases))
    return sides


def summed_ceiling(draft: SuiteDraft) -> int | None:
    """The most that one run of each variant can cost. None with fewer than two, or if one cannot run now."""
    return _sum(map(quote, draft.each_variant().values())) if len(draft.variants) > 1 else None


def saved_summed_ceiling(suite: Suite) -> int | None:
    variants = suite.current.each_variant
    return _sum(quote_revision(suite, each) for each in variants) if len(variants) > 1 else None


def _sum(quotes: Iterator[Quote]) -> int | None:
    try:
        return sum(terms.ceiling_micro_usd for terms in quotes)
    except SableError:  # each variant is quoted only as the sum reaches it
        return None


def _last_of_each(runs: QuerySet[Run]) -> dict[str, Run]:
    numbers = runs.values("variant").annotate(last=Max("number")).values("last")
    return {run.variant: run for run in runs.filter(number__in=numbers)}
