"""Every page finds its object among the reader's own, so that anyone else's is a 404."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import Http404, HttpRequest
from django.shortcuts import get_object_or_404

from evals.models import Revision, RevisionIndex, Run, Suite
from evals.runs.comparisons import RunComparison, compare
from evals.runs.lifecycle import revision_to_run, runs_of
from evals.suites.saving import SuiteDeleted, current_bytes, read_suite
from sable.accounts.pages.signed_in import account_of
from sable.errors import SableError
from sable.web.large_reads import take_turn_to_read


def own_suite(request: HttpRequest, suite_id: str, *, with_cases: bool = False) -> Suite:
    if with_cases and request.method != "POST":  # any save is heavy already
        take_turn_to_read(request, size_bytes=current_bytes(account_of(request).pk, suite_id))
    if suite := read_suite(account_of(request).pk, suite_id, with_cases=with_cases):
        return suite
    raise Http404


def chosen_variant(request: HttpRequest, suite: Suite) -> Revision:
    """The one that the query names, or else what a run asks by default."""
    try:
        return revision_to_run(suite, request.GET.get("variant"))
    except SableError:
        raise Http404 from None


def own_run(request: HttpRequest, suite_id: str, run_id: str) -> Run:
    return get_object_or_404(runs_of(account_of(request)), suite_id=suite_id, pk=run_id)


def own_comparison(request: HttpRequest) -> RunComparison:
    a, b = (get_object_or_404(runs_of(account_of(request)), pk=request.GET.get(key, "")) for key in "ab")
    return compare(a, b)


def not_found_once_deleted(view: Callable[..., Any]) -> Callable[..., Any]:
    """A view reads a run's cases only when it needs them, and by then their suite may have been deleted."""

    @wraps(view)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        try:
            return view(*args, **kwargs)
        except (Suite.DoesNotExist, Revision.DoesNotExist, RevisionIndex.DoesNotExist, Run.DoesNotExist):
            raise SuiteDeleted from None

    return guarded
