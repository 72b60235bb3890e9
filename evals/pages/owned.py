"""Every page finds its object among the reader's own, so that anyone else's is a 404."""

from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from evals.comparisons import Comparison, compare
from evals.models import Run, Suite
from evals.runs import runs_of
from evals.suites import suites_of
from sable.accounts.pages.signed_in import account_of


def own_suite(request: HttpRequest, suite_id: str) -> Suite:
    return get_object_or_404(suites_of(account_of(request)), pk=suite_id)


def own_run(request: HttpRequest, suite_id: str, run_id: str) -> Run:
    return get_object_or_404(runs_of(account_of(request)), suite_id=suite_id, pk=run_id)


def own_comparison(request: HttpRequest) -> Comparison:
    a, b = (get_object_or_404(runs_of(account_of(request)), pk=request.GET.get(key, "")) for key in "ab")
    return compare(a, b)
