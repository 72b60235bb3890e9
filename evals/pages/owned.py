"""Every page finds its object among the reader's own, so that anyone else's is a 404."""

from django.http import Http404, HttpRequest
from django.shortcuts import get_object_or_404

from evals.comparisons import Comparison, compare
from evals.models import Revision, Run, Suite
from evals.runs import revision_to_run, runs_of
from evals.suites import suites_of
from sable.accounts.pages.signed_in import account_of
from sable.errors import SableError


def own_suite(request: HttpRequest, suite_id: str) -> Suite:
    return get_object_or_404(suites_of(account_of(request)), pk=suite_id)


def chosen_variant(request: HttpRequest, suite: Suite) -> Revision:
    """The one that the query names, or else what a run asks by default."""
    try:
        return revision_to_run(suite, request.GET.get("variant"))
    except SableError:
        raise Http404 from None


def own_run(request: HttpRequest, suite_id: str, run_id: str) -> Run:
    return get_object_or_404(runs_of(account_of(request)), suite_id=suite_id, pk=run_id)


def own_comparison(request: HttpRequest) -> Comparison:
    a, b = (get_object_or_404(runs_of(account_of(request)), pk=request.GET.get(key, "")) for key in "ab")
    return compare(a, b)
