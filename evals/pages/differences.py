"""What the pages say of the step from one run to another."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count

from evals.content import Settings
from evals.models import Revision, Run
from evals.results.model_changes import ModelChange, model_change_between
from evals.results.statistics import is_significant, mcnemar_p_value
from evals.results.tallies import TagScore
from evals.runs.comparisons import Comparison

FEWEST_SIGNIFICANT = next(changed for changed in count(1) if is_significant(mcnemar_p_value(0, changed)))


@dataclass(frozen=True, slots=True)
class Difference:
    broken: int
    fixed: int
    p_value: float | None
    change_bps: int | None  # None unless both runs have a score
    model_change: ModelChange | None = None

    @classmethod
    def between(cls, a: Run, b: Run, paired: Comparison | Run) -> "Difference":
        change_bps = _change(a.score_bps, b.score_bps)
        return cls(
            len(paired.broken), len(paired.fixed), paired.p_value, change_bps, model_change_between(a, b)
        )

    @property
    def is_significant(self) -> bool:
        return is_significant(self.p_value)

    @property
    def has_too_few_changes(self) -> bool:
        return self.broken + self.fixed < FEWEST_SIGNIFICANT

    @property
    def tone(self) -> str:
        """A drop in either the score or the paired cases is never shown as good."""
        if self.model_change:  # neither got better or worse
            return ""
        if self.broken > self.fixed:
            return "error" if self.is_significant else "warning"
        if (self.change_bps or 0) < 0:
            return "warning"
        return "success" if self.fixed > self.broken and self.change_bps is not None else ""


@dataclass(frozen=True, slots=True)
class TagPair:
    tag: str
    a: TagScore | None
    b: TagScore | None

    @property
    def change_bps(self) -> int | None:
        return self.b["score_bps"] - self.a["score_bps"] if self.a and self.b else None


def tag_pairs(a: Run, b: Run) -> list[TagPair]:
    in_a, in_b = ({score["tag"]: score for score in run.tags} for run in (a, b))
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


def _change(before_bps: int | None, after_bps: int | None) -> int | None:
    return None if before_bps is None or after_bps is None else after_bps - before_bps
