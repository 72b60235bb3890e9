"""A case or a variant is addressed by its place, which an edit in another tab may give to another."""

from collections.abc import Sequence

from django.http import Http404, HttpRequest

from sable.forms.edits import Edit, Part, digest_of, seen_by

_NEW, _AROUND = "new", "around"


def edit_of_item(
    request: HttpRequest, noun: str, identities: Sequence[str], index: int | None
) -> tuple[int | None, Edit]:
    """The place that the form's item has now. None if it is new, or has gone and can only be added anew."""
    label, seen = f"This {noun}", seen_by(request)
    if index is not None and label in seen:
        places = [place for place, each in enumerate(identities) if digest_of([each]) == seen[label]]
        if places:
            index = min(places, key=lambda place: abs(place - (index or 0)))
        elif seen[label] == digest_of(_NEW) or seen.get(_AROUND) != _around(identities, index).digest:
            index = None  # only between its old neighbours is it taken to have been edited where it stood
    if index is None:
        itself = Part(label, f"no longer in the suite as it was. Saving adds this as a new {noun}.", _NEW)
    elif index < len(identities):
        itself = Part(label, "", [identities[index]], is_compared=False)  # its fields say what changed
    else:
        raise Http404
    return index, Edit(request, [itself, _around(identities, index or 0)])


def _around(identities: Sequence[str], index: int) -> Part:
    neighbours = identities[:index][-1:], identities[index + 1 : index + 2]
    return Part(_AROUND, "", [len(identities), neighbours], is_compared=False)
