"""Reading a run, and putting two side by side."""

from collections.abc import Callable
from typing import Any

from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from evals import runs
from evals.api.documents import run_summary
from evals.comparisons import Comparison
from evals.indexes import entries_of, task_at
from evals.pages.differences import Difference, tag_pairs, was_edited
from evals.pages.owned import own_comparison, own_run
from evals.pages.results import case_results, scored_cases
from evals.pairing import Change, Pair
from receipts.gateway.patience import wait_in
from sable.accounts.pages.signed_in import account_of
from sable.front.large_reads import take_turn_to_read
from sable.money import format_usd

ROWS_A_PAGE = 50
RUNS_OFFERED = 200
_MOST_ASKED = 100  # as many as a live run shows at a time
_PAIR_FILTERS: dict[str, Callable[[Pair], bool]] = {
    "all": lambda pair: True,
    "failures": lambda pair: False in (pair.a_passed, pair.b_passed),
    "differences": lambda pair: pair.change is not Change.SAME,
}


@login_required
@require_POST
def cancel(request: HttpRequest, suite_id: str, run_id: str) -> HttpResponse:
    run = own_run(request, suite_id, run_id)
    runs.cancel(run)
    return redirect(run)


@login_required
@never_cache
@require_safe
def progress(request: HttpRequest, suite_id: str, run_id: str) -> HttpResponse:
    summary = run_summary(own_run(request, suite_id, run_id))
    return JsonResponse({**summary, "cost": format_usd(summary["cost_micro_usd"])})


@login_required
@require_safe
def run_detail(request: HttpRequest, suite_id: str, run_id: str) -> HttpResponse:
    run, show = own_run(request, suite_id, run_id), request.GET.get("show", "")
    take_turn_to_read(request, rows=run.case_count)
    tag = request.GET.get("tag", "")
    page = Paginator(scored_cases(run, show, tag), ROWS_A_PAGE).get_page(request.GET.get("page"))
    changes = dict.fromkeys(run.fixed, Change.FIXED) | dict.fromkeys(run.broken, Change.BROKEN)
    rows = [(result, changes.get(index)) for index, result in case_results(run, page, run.samples).items()]
    context: dict[str, Any] = {"suite": run.suite, "run": run, "page": page, "rows": rows, "show": show}
    context["waiting"] = wait_in(run.chain.waiting)
    context["is_current"] = run.suite.revision_id in (run.revision_id, run.revision.parent_id)
    context |= {
        "tag": tag,
        "tags": sorted({name for entry in entries_of(run.revision) for name in entry.tags}),
    }
    if run.baseline:
        context["difference"] = Difference.between(run.baseline, run, run)
        context["was_edited"] = was_edited(run.baseline, run)
    return render(request, "evals/run.html", context)


@login_required
@require_safe
def asked(request: HttpRequest, suite_id: str, run_id: str) -> HttpResponse:
    """The turns, tools and tags of each `case` in the query. A live run's stream has only their inputs."""
    revision = own_run(request, suite_id, run_id).revision
    wanted = set(request.GET.getlist("case")[:_MOST_ASKED])
    cases = [(index, task_at(revision, index)) for index in range(revision.total) if str(index) in wanted]
    return render(request, "evals/live_cases.html", {"cases": cases})


@login_required
@require_safe
def comparison(request: HttpRequest) -> HttpResponse:
    closed = runs.runs_of(account_of(request)).exclude(ending="")
    offered = list(closed.order_by("-ran_at")[:RUNS_OFFERED])
    if not (request.GET.get("a") and request.GET.get("b")):
        a, b = offered[1::-1] if len(offered) > 1 else (None, None)
        return render(request, "evals/compare.html", {"offered": offered, "a": a, "b": b})
    compared, show = own_comparison(request), request.GET.get("show", "")
    show = show if show in _PAIR_FILTERS else "all"
    tag = request.GET.get("tag", "")
    pairs = [
        pair
        for pair in filter(_PAIR_FILTERS[show], compared.pairs)
        if (not tag or tag in compared.entry_of(pair).tags)
        and not (show == "differences" and _is_unchecked(compared, pair))
    ]
    page = Paginator(pairs, ROWS_A_PAGE).get_page(request.GET.get("page"))
    context = {
        "offered": list(dict.fromkeys([*offered, compared.a, compared.b])),
        "a": compared.a,
        "b": compared.b,
        "comparison": compared,
        "difference": Difference.between(compared.a, compared.b, compared),
        "was_edited": was_edited(compared.a, compared.b),
        "tag_pairs": tag_pairs(compared.a, compared.b),
        "tag": tag,
        "show": show,
        "page": page,
        "rows": _paired_rows(compared, list(page)),
    }
    return render(request, "evals/compare.html", context)


def _is_unchecked(compared: Comparison, pair: Pair) -> bool:
    """In both runs, so that its lack of a verdict is no difference."""
    if pair.a_index is None or pair.b_index is None or not (compared.a.unchecked and compared.b.unchecked):
        return False
    return not (
        entries_of(compared.a.revision)[pair.a_index].is_checked or compared.entry_of(pair).is_checked
    )


def _paired_rows(compared: Comparison, pairs: list[Pair]) -> list[dict[str, Any]]:
    in_a = case_results(compared.a, [pair.a_index for pair in pairs], compared.samples)
    in_b = case_results(compared.b, [pair.b_index for pair in pairs], compared.samples)
    return [
        {
            "change": None if pair.change is Change.SAME or _is_unchecked(compared, pair) else pair.change,
            "pair": pair,
            "task": compared.task_of(pair),
            "a": None if pair.a_index is None else in_a.get(pair.a_index),
            "b": None if pair.b_index is None else in_b.get(pair.b_index),
        }
        for pair in pairs
    ]
