"""What else changed between two runs: the scores of their tags, and the suite itself."""

from collections.abc import Iterable
from dataclasses import dataclass

from evals.content import Settings
from evals.models import Revision, Run
from evals.results.tallies import TagScore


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
