"""Reading a saved revision through its index, which parses only the cases that are asked for."""

from evals.asking.outlines import Entry, Outline, edition, entries_text
from evals.content import Task
from evals.models import CASES_FIELDS, Revision, RevisionIndex, Suite
from evals.suites.quotes import Quote, quote_outline
from evals.task_documents import task_from_canonical
from sable.errors import SableError


def outline_of(revision: Revision) -> Outline:
    return fresh_index(revision).outline


def entries_of(revision: Revision) -> list[Entry]:
    return fresh_index(_holder(revision)).entries


def task_at(revision: Revision, index: int) -> Task:
    """To show. It has no `origin`."""
    holder = _holder(revision)
    if index not in holder.tasks_read:
        holder.tasks_read[index] = task_from_canonical(
            holder.canonical_tasks, entries_of(holder)[index].start
        )
    return holder.tasks_read[index]


def has_weights(revision: Revision) -> bool:
    """Or a threshold. Inside a text the quotes would be escaped, so no case need be parsed."""
    return any(f'"{key}":' in _holder(revision).canonical_tasks for key in ("weight", "threshold"))


def quote_revision(suite: Suite, revision: Revision) -> Quote:
    return quote_outline(outline_of(revision), revision.settings, suite.model)


def ceiling_of(suite: Suite, revision: Revision) -> int | None:
    """None if the suite cannot run now, as when its model has left the catalogue."""
    try:
        return quote_revision(suite, revision).ceiling_micro_usd
    except SableError:
        return None


def is_outdated(revision: Revision) -> bool:
    return revision.index.edition != edition()


def fresh_index(revision: Revision) -> RevisionIndex:
    """One from an earlier release is made again here, on first use, so that an upgrade parses nothing."""
    index = revision.index
    if is_outdated(revision):
        holds_cases = index.has_cases and not revision.twin_id
        made = {
            "edition": edition(),
            "outline_text": Outline.of(revision.tasks, revision.settings).text,
            "entries_text": entries_text(revision.tasks, revision.canonical_tasks) if holds_cases else "",
        }
        RevisionIndex.objects.filter(pk=index.pk).update(**made)
        index = revision.index = RevisionIndex(
            revision=revision, stored_bytes=index.stored_bytes, has_cases=index.has_cases, **made
        )
    return index


def _holder(revision: Revision) -> Revision:
    """The row that has its cases."""
    if revision.index.has_cases:
        return revision if revision.index.entries_text else revision.twin or revision
    if not Revision.parent.is_cached(revision):
        assert revision.parent_id is not None
        revision.parent = Revision.objects.defer(*CASES_FIELDS).get(pk=revision.parent_id)
    assert revision.parent is not None
    return _holder(revision.parent)
