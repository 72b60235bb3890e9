"""Reading a run, choosing two, and putting them side by side."""

from collections.abc import Sequence
from typing import Any

from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from evals.content import Task
from evals.models import Run, Suite
from evals.pages.differences import tag_pairs, was_edited
from evals.pages.filters import Filter, is_a_difference, kept_cases, kept_pairs
from evals.pages.owned import own_comparison, own_run, own_suite
from evals.results.comparison import Pair
from evals.runs import lifecycle, resuming
from evals.runs.comparisons import RunComparison, compare
from evals.runs.reading import result_of
from evals.suites.indexes import entries_of, has_weights, quote_revision, task_at
from evals.suites.saving import read_suite, suites_of
from receipts.gateway.patience import wait_in
from sable.accounts.models import Account
from sable.accounts.pages.signed_in import account_of
from sable.errors import ErrorClass, SableError
from sable.web.large_reads import take_turn_to_read

ROWS_A_PAGE = 50
RUNS_OFFERED = 200  # of the suite, and again of its copies
_MOST_ASKED = 100  # as many as a live run shows at a time
_PLAIN_CASE = Task("", ())
Group = tuple[Suite, list[Run]]


@login_required
@require_POST
def cancel(request: HttpRequest, suite_id: str, run_id: str) -> HttpResponse:
    run = own_run(request, suite_id, run_id)
    lifecycle.cancel(run)
    return redirect(run)


@login_required
@never_cache
@require_safe
def progress(request: HttpRequest, suite_id: str, run_id: str) -> HttpResponse:
    run = own_run(request, suite_id, run_id)
    return render(request, "evals/run_parts.html", {"run": run, "waiting": wait_in(run.chain.waiting)})


@login_required
@require_safe
def run_detail(request: HttpRequest, suite_id: str, run_id: str) -> HttpResponse:
    run, wanted = own_run(request, suite_id, run_id), Filter.of_results(request)
    take_turn_to_read(request, rows=run.case_count)
    page = Paginator(kept_cases(run, wanted), ROWS_A_PAGE).get_page(request.GET.get("page"))
    result, compared = result_of(run, only=page), compare(run.baseline, run) if run.baseline else None
    changes = {pair.b_index: pair.change for pair in compared.differing} if compared else {}
    rows = [(i, task_at(run.revision, i), case, changes.get(i)) for i, case in result.cases.items()]
    context: dict[str, Any] = {"suite": run.suite, "run": run, "result": result, "page": page, "rows": rows}
    context["is_current"] = run.suite.revision_id in (run.revision_id, run.revision.parent_id)
    context |= {
        "waiting": result.waiting,
        "comparison": compared,
        "has_points": run.is_by_mean or has_weights(run.revision),
        "was_edited": run.baseline and was_edited(run.baseline, run),
        "show": wanted.show,
        "tag": wanted.tag,
        "filter": wanted.query,
        "tags": sorted({name for entry in entries_of(run.revision) for name in entry.tags}),
    }
    return render(request, "evals/run.html", context | (_way_on(run) if run.error_class else {}))


def _way_on(run: Run) -> dict[str, Any]:
    """For a run with no score: the run that resumed it, or the terms on which one could, or why none can."""
    if later := Run.objects.filter(resumes=run).first():
        return {"resumed_by": later}
    if not (run.chain.verdicts and (suite := read_suite(run.suite.account_id, run.suite_id))):
        return {}
    try:
        terms = quote_revision(suite, asked := lifecycle.revision_to_run(suite, run.variant))
        terms = terms.called_as(run.call)
        resuming.check_resumable(run, asked, terms)
    except SableError as error:
        return {"cannot_resume": error.message}
    was_cut = run.error_class == ErrorClass.TOKEN_LIMIT and "judge" not in run.chain.failure_message
    is_raised = (asked.max_tokens or terms.target.max_tokens) > run.max_tokens
    return {"resume_terms": terms, "needs_a_higher_limit": was_cut and not is_raised}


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
    if not (request.GET.get("a") and request.GET.get("b")):
        return render(request, "evals/compare.html", _before_a_comparison(request))
    compared, wanted = own_comparison(request), Filter.of_pairs(request)
    suite = suites_of(account_of(request)).filter(pk=request.GET.get("suite", "")).first()
    suite = suite or own_suite(request, compared.b.suite_id)
    page = Paginator(kept_pairs(compared, wanted), ROWS_A_PAGE).get_page(request.GET.get("page"))
    context = {
        "suite": suite,
        "offered": _offered_for(suite, RUNS_OFFERED, [compared.a, compared.b]),
        "a": compared.a,
        "b": compared.b,
        "comparison": compared,
        "was_edited": was_edited(compared.a, compared.b),
        "tag_pairs": tag_pairs(compared),
        "tag": wanted.tag,
        "show": wanted.show,
        "filter": wanted.query,
        "page": page,
        "rows": _paired_rows(compared, list(page)),
    }
    return render(request, "evals/compare.html", context)


def _before_a_comparison(request: HttpRequest) -> dict[str, Any]:
    if suite_id := request.GET.get("suite"):
        suite = own_suite(request, suite_id)
    elif len(suites := list(_suites_with_runs(account_of(request)))) == 1:
        [suite] = suites
    else:
        return {"suites": suites}
    offered = _offered_for(suite, RUNS_OFFERED)
    a, b = _likeliest_pair(offered) or (None, None)
    return {"suite": suite, "offered": offered, "a": a, "b": b}


def _paired_rows(compared: RunComparison, pairs: list[Pair]) -> list[dict[str, Any]]:
    in_a = result_of(compared.a, only=[pair.a_index for pair in pairs]).cases
    in_b = result_of(compared.b, only=[pair.b_index for pair in pairs]).cases
    is_weighted = has_weights(compared.a.revision)

    def task_in_a(index: int | None) -> Task:
        """It is read only for its weights and threshold, so a plain suite's is not parsed."""
        return task_at(compared.a.revision, index) if is_weighted and index is not None else _PLAIN_CASE

    return [
        {
            "change": pair.change if is_a_difference(compared, pair) else None,
            "pair": pair,
            "task": compared.task_of(pair),
            "a_task": task_in_a(pair.a_index),
            "a": None if pair.a_index is None else in_a.get(pair.a_index),
            "b": None if pair.b_index is None else in_b.get(pair.b_index),
        }
        for pair in pairs
    ]


def _suites_with_runs(account: Account) -> QuerySet[Suite]:
    closed = Run.objects.filter(suite=OuterRef("pk")).exclude(ending="")
    return suites_of(account).filter(Exists(closed)).order_by("-number")


def _offered_for(suite: Suite, most: int, chosen: Sequence[Run] = ()) -> list[Group]:
    """Each suite's runs, newest first. An address may name any runs, so the `chosen` are always there."""
    closed = lifecycle.runs_of(suite.account).exclude(ending="").order_by("-ran_at", "-number")
    is_alike = Q(suite__name=suite.name) | Q(suite__revision__tasks_sha256=suite.current.tasks_sha256)
    own, copies = closed.filter(suite=suite), closed.filter(is_alike).exclude(suite=suite)
    groups: dict[Suite, list[Run]] = {}
    for run in dict.fromkeys([*own[:most], *copies[:most], *chosen]):
        groups.setdefault(run.suite, []).append(run)
    return list(groups.items())


def _likeliest_pair(groups: Sequence[Group]) -> tuple[Run, Run] | None:
    """The suite's latest run, after its previous one or else a copy's. A run with a score goes first."""
    runs = [run for _, its_runs in groups for run in its_runs]
    runs.sort(key=lambda run: (run.suite_id != groups[0][0].pk, bool(run.error_class)))
    return (runs[1], runs[0]) if len(runs) > 1 else None
