"""What may change elsewhere while a page is open: a case's place, a name, or the terms of a run."""

from collections.abc import Callable, Iterable, Sequence

from django.http import Http404, HttpRequest
from django.utils.html import format_html

from catalogue.targets import Target
from evals.content import SuiteDraft
from evals.models import Suite
from evals.suites.quotes import Quote
from evals.suites.saving import named_suite
from sable.accounts.models import Account
from sable.errors import SableError
from sable.forms.edits import Edit, Part, digest_of, seen_by

_NEW, _AROUND = "new", "around"


def edit_of_item(
    request: HttpRequest, noun: str, identities: Sequence[str], index: int | None
) -> tuple[int | None, Edit]:
    """The index that the form's case or variant has now. None if it is new, or has been removed."""
    label, seen = f"This {noun}", seen_by(request)
    if index is not None and label in seen:
        places = [place for place, each in enumerate(identities) if digest_of([each]) == seen[label]]
        if places:
            index = min(places, key=lambda place: abs(place - (index or 0)))
        elif seen[label] == digest_of(_NEW) or seen.get(_AROUND) != _around(identities, index).digest:
            index = None  # its neighbours changed too, so it was removed and not edited in place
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


def name_check(account: Account, draft: SuiteDraft, suite: Suite | None = None) -> Callable[[], None]:
    """The `confirm` of a save, which refuses a second suite of one name and model.

    An upload finds a suite by those two, so a second one would hide the first's history.
    """

    def confirm() -> None:
        # The suite that is being edited may keep its name, even if the API has given it a twin.
        is_kept = suite and (suite.name, suite.model) == (draft.name, draft.model)
        if not is_kept and (other := named_suite(account, draft)):
            message = format_html(
                'You already have <a href="{}">“{}” on {}</a>. '
                "Open that suite, or choose another name or model.",
                other.get_absolute_url(),
                other.name,
                other.model,
            )
            raise SableError("name_taken", message, status=409)

    return confirm


def suite_part(suite: Suite, label: str = "The suite") -> Part:
    revision = suite.current
    cases = f"{revision.total:,} case{'s' * (revision.total != 1)}"
    return Part(label, f"revision {revision.number}, with {cases}")


def target_part(label: str, target: Target) -> Part:
    first = target.endpoints[0]
    sent = "".join(f", {name} {value}" for name, value in target.parameters.items())
    return Part(label, f"{target.model} ({first.upstream_model} on {first.engine}{sent})")


def run_parts(suite: Suite, quotes: Iterable[Quote]) -> list[Part]:
    """A run starts only if these are unchanged. Prices are left out, since the agreed ceiling covers them."""
    targets = {
        label: target
        for terms in quotes
        for label, target in (("The model", terms.target), ("The judge", terms.judge))
        if target
    }
    return [suite_part(suite), *(target_part(label, target) for label, target in targets.items())]
