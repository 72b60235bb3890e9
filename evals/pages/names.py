"""`sable eval` finds a suite by its name and model, so a second of both would hide the first's history."""

from collections.abc import Callable
from functools import partial

from django.utils.html import format_html

from evals.content import SuiteDraft
from evals.models import Suite
from evals.suites.saving import named_suite
from sable.accounts.models import Account
from sable.errors import SableError


def name_check(account: Account, draft: SuiteDraft, suite: Suite | None = None) -> Callable[[], None]:
    """The `confirm` of a save, so that of two that want one name the second is refused."""
    return partial(check_name_is_free, account, draft, suite)


def check_name_is_free(account: Account, draft: SuiteDraft, suite: Suite | None = None) -> None:
    """`suite` is the one being edited. It may keep its name even if the API has given it a twin."""
    if suite and (suite.name, suite.model) == (draft.name, draft.model):
        return
    if other := named_suite(account, draft):
        message = format_html(
            'You already have <a href="{}">“{}” on {}</a>. Open that suite, or choose another name or model.',
            other.get_absolute_url(),
            other.name,
            other.model,
        )
        raise SableError("name_taken", message, status=409)
