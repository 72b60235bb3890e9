from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from arena import boards, runs
from arena.api import documents
from arena.api.chosen import FILTERS, filtered_runs
from arena.boards.headings import seal_document
from arena.models import Policy, Run, Suite
from arena.pages import history, standings, tasks
from arena.pages.failures import failure_for
from arena.pages.shown_tasks import listing
from arena.pages.tag_grid import tag_grid
from arena.stored_tasks import StoredTasks
from sable.accounts.pages.signed_in import account_of
from sable.api.paging import whole_number
from sable.errors import SableError
from sable.web.large_reads import take_turn_to_read
from sable.web.origin import site_origin

ROWS_A_SUITE = 10
RUNS_A_PAGE = 50


@require_safe
def leaderboard(request: HttpRequest) -> HttpResponse:
    listed = standings.current_boards(limit=ROWS_A_SUITE)
    context = {
        "boards": listed,
        "ordering": boards.ordering_of_all(listed),
        "trust_model": boards.TRUST_MODEL,
        "origin": site_origin(request),
    }
    return render(request, "arena/leaderboard.html", context)


@require_safe
def suite(request: HttpRequest, slug: str) -> HttpResponse:
    suite = get_object_or_404(Suite.objects.select_related("policy"), slug=slug)
    version = whole_number(request, "policy_version", suite.current.version)
    policy = get_object_or_404(Policy.objects.select_related("suite"), suite=suite, version=version)
    board = standings.board_under(policy)
    context = {
        "suite": suite,
        "policy": policy,
        "versions": suite.policies.defer("system").order_by("-version"),
        "board": board,
        "histories": history.by_model(suite),
        "seal": seal_document(policy, timezone.now()),
    }
    if not policy.is_sealed:
        # The rows of an earlier version have verdicts on these tasks only if it had the same ones.
        rows = [row for row in board["standings"] if row["tasks_sha256"] == policy.tasks_id] if board else []
        context |= _public_tasks(request, policy, rows)
    return render(request, "arena/suite.html", context)


def _public_tasks(request: HttpRequest, policy: Policy, rows: list[boards.Row]) -> dict[str, Any]:
    take_turn_to_read(request, size_bytes=policy.tasks_bytes)
    stored = StoredTasks(policy)
    page = Paginator(range(policy.terms["total"]), tasks.TASKS_A_PAGE).get_page(request.GET.get("page"))
    return {
        "document": tasks.heading_of(stored),
        "page": page,
        **listing(tasks.numbered(stored, page)),
        "grid": tasks.verdict_grid(rows, page),
        "tag_grid": tag_grid(rows, request.GET.get("tag", "")),
    }


@require_safe
def run_list(request: HttpRequest) -> HttpResponse:
    asked = {name: request.GET.get(name, "") for name in (*FILTERS, "policy_version")}
    suite = get_object_or_404(Suite, slug=asked["suite"]) if asked["suite"] else None
    # Ids only, so that skipping to a late page joins nothing.
    ids = filtered_runs(request).order_by("-log_index").values_list("pk", flat=True)
    page = Paginator(ids, RUNS_A_PAGE).get_page(request.GET.get("page"))
    context = asked | {"suite": suite, "page": page, "runs": history.summaries(list(page))}
    return render(request, "arena/runs.html", context | {"is_filtered": any(asked.values())})


@require_safe
def run(request: HttpRequest, run_id: str) -> HttpResponse:
    run = get_object_or_404(
        Run.objects.select_related("chain", "policy", "suite", "runner", "skill"), pk=run_id
    )
    context = {
        "run": run,
        "row": documents.run_summary(run),
        "failure": failure_for(run, request.user),
        "skill_notice": boards.notice_on_skills(run.policy),
        "seal": seal_document(run.policy, timezone.now()),
        "origin": site_origin(request),
    }
    if run.ending and not run.policy.is_sealed:
        context |= _closed_run(request, run)
    elif run.chain.waiting and request.user.is_authenticated:
        context["may_cancel"] = runs.runs_owned_by(account_of(request)).filter(pk=run_id).exists()
    return render(request, "arena/run.html", context)


def _closed_run(request: HttpRequest, run: Run) -> dict[str, Any]:
    take_turn_to_read(request, size_bytes=run.policy.tasks_bytes, rows=run.receipt_count)
    only = show if (show := request.GET.get("show", "")) in tasks.FILTERS else ""
    page = Paginator(tasks.decided_tasks(run, only), tasks.TASKS_A_PAGE).get_page(request.GET.get("page"))
    stored = StoredTasks(run.policy)
    return {
        "document": tasks.heading_of(stored),
        "failed_page": tasks.page_of_task(run.chain.failed_index or 0),
        "flaky_count": tasks.decided_tasks(run, "flaky").count() if run.samples > 1 else 0,
        "only": only,
        "page": page,
        **listing(tasks.explain(run, page, stored)),
    }


@login_required
@require_POST
def cancel_run(request: HttpRequest, run_id: str) -> HttpResponse:
    try:
        runs.cancel(get_object_or_404(runs.runs_owned_by(account_of(request)), pk=run_id))
    except SableError as refusal:
        messages.warning(request, refusal.message)
    return redirect("arena-run", run_id)
