"""What may change elsewhere while a page is open: a case, a name, or the terms of a run."""

from collections.abc import Callable, Iterable

from django.http import Http404, HttpRequest
from django.utils.html import format_html

from catalogue.targets import Target
from evals.content import SuiteDraft
from evals.models import Suite
from evals.suites.keys import Keys
from evals.suites.quotes import Quote
from evals.suites.saving import named_suite
from sable.accounts.models import Account
from sable.errors import SableError
from sable.forms.edits import Edit, Part, seen_by


def edit_of_item(request: HttpRequest, noun: str, keys: Keys, key: int | None) -> tuple[int | None, Edit]:
    """The place of the case or variant that has this key. None for a new one, or one that was removed."""
    if key is not None and key in keys.each:
        return keys.each.index(key), Edit(request, [Part(f"This {noun}", "in the suite")])
    if key is not None and (key >= keys.next or (request.method == "POST" and not seen_by(request))):
        raise Http404
    return None, Edit(
        request, [Part(f"This {noun}", f"no longer in the suite. Saving adds this as a new {noun}.")]
    )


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
