"""A case or a variant is addressed by its place, which an edit in another tab may give to another."""

from collections.abc import Sequence

from django.http import Http404, HttpRequest

from evals.models import Suite
from evals.suites import SuiteChanged
from sable.forms.edits import Edit, Part, digest_of, seen_by

_NEW = "new"


def edit_of_item(
    request: HttpRequest, noun: str, identities: Sequence[str], index: int | None
) -> tuple[int | None, Edit]:
    """The place that the form's item has now. None if it is new, or has gone and can only be added anew."""
    label, count = f"This {noun}", Part(f"The number of {noun}s", str(len(identities)))
    seen = seen_by(request)
    if index is not None and label in seen:
        places = [place for place, each in enumerate(identities) if digest_of([each]) == seen[label]]
        if places:
            index = min(places, key=lambda place: abs(place - (index or 0)))
        elif seen[label] == digest_of(_NEW) or seen.get(count.label) != count.digest:
            index = None  # with as many as before, it is taken to have been edited where it stood
    if index is None:
        itself = Part(label, f"gone, or changed past finding. Saving adds this as a new {noun}.", _NEW)
    elif index < len(identities):
        itself = Part(label, "", [identities[index]])
    else:
        raise Http404
    edit = Edit(request, [itself])
    edit.add(count, is_compared=False)
    return index, edit


def revision_shown(request: HttpRequest, suite: Suite) -> int:
    """A program that posts the form has no stamp, and may name the revision that it read."""
    if request.POST.get("revision") not in (None, str(suite.current.number)):
        raise SuiteChanged
    return suite.current.number
