"""The public pages: the list of challenges, and each one's rules and board."""

from collections import Counter
from operator import itemgetter
from typing import Any

from django.core.paginator import Paginator
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.views.decorators.http import require_safe

from arena import boards
from arena.api.challenges import take_turn_for_boards
from arena.boards import Row
from arena.boards.schema import ChallengeBoard, RunnerRow
from arena.boards.scores import score_of_run
from arena.challenges.entries import challenge_suites, runs_left_today
from arena.models import Run, Suite
from arena.pages.failures import failure_for
from arena.pages.tag_grid import tag_grid
from arena.seals import has_ended
from sable.accounts.models import Account
from sable.db.connections import snapshot

_route = itemgetter("engine", "upstream_model")

CHALLENGES_A_PAGE = 30
ROWS_A_PAGE = 50
OWN_RUNS_SHOWN = 5


@require_safe
def challenge_list(request: HttpRequest) -> HttpResponse:
    newest_first = challenge_suites().order_by("-pk")
    page = Paginator(newest_first.values_list("pk", flat=True), CHALLENGES_A_PAGE).get_page(
        request.GET.get("page")
    )
    suites = newest_first.filter(pk__in=list(page))
    take_turn_for_boards(request, suites)
    listed = boards.challenge_boards(suites)
    context = {"page": page, "boards": [board | {"ranked": len(_ranked(board))} for board in listed]}
    return render(request, "arena/challenges/list.html", context)


@require_safe
def challenge(request: HttpRequest, slug: str) -> HttpResponse:
    model = request.GET.get("model", "")
    take_turn_for_boards(request, challenge_suites().filter(slug=slug))
    with snapshot():
        suite = get_object_or_404(challenge_suites().select_related("policy"), slug=slug)
        [board] = boards.challenge_boards(challenge_suites().filter(pk=suite.pk))
    version, rows = boards.version_shown(board, _ranked(board)), _ranked(board) + board["superseded"]
    # The rows of the version that is shown come first, grouped by model. The others keep their order.
    rows.sort(key=lambda row: (0, row["model"]) if row["policy_version"] == version else (1, ""))
    chosen = [row for row in rows if model in ("", row["model"])]
    page = Paginator(chosen, ROWS_A_PAGE).get_page(request.GET.get("page"))
    shown = _with_routes(_with_contracts(list(page)), _ranked(board))
    ranked = [row for row in shown if row["policy_version"] == version]
    has_one_model = len({row["model"] for row in ranked}) == 1
    context = {
        "board": board,
        "terms": suite.current.terms,
        "version_shown": version,
        "model": model,
        "models": sorted({row["model"] for row in rows}),
        "page": page,
        "ranked": ranked,
        "tag_grid": tag_grid(ranked, request.GET.get("tag", ""), comparable=has_one_model),
        "superseded": [row for row in shown if row["policy_version"] != version],
        "is_open": board["mode"] and not has_ended(suite.current, timezone.now()),
        "skill_notice": boards.SKILL_NOTICE,
    }
    if isinstance(request.user, Account):
        context |= _own_record(suite, request.user)
    return render(request, "arena/challenges/board.html", context)


def _ranked(board: ChallengeBoard) -> list[RunnerRow]:
    return [row for group in board["groups"] for row in group["standings"]]


def _with_routes(rows: list[Row], ranked: list[RunnerRow]) -> list[Row]:
    """Marks the rows whose id has several routes, or whose route several ids: their two rankings differ."""
    on_route, pairs = Counter(map(_route, ranked)), {(row["model"], _route(row)) for row in ranked}
    routes_of, ids_of = Counter(model for model, _ in pairs), Counter(route for _, route in pairs)
    return [
        row
        | {
            "on_route": on_route[_route(row)],
            "is_id_rerouted": routes_of[row["model"]] > 1,
            "has_route_ranking": routes_of[row["model"]] > 1 or ids_of[_route(row)] > 1,
        }
        for row in rows
    ]


def _with_contracts(rows: list[RunnerRow]) -> list[Row]:
    runs = Run.objects.only("contract", "ran_at").annotate(skill_withdrawn=F("skill__withdrawn"))
    added = {
        run.pk: {"contract": run.terms, "opened": run.ran_at, "skill_withdrawn": run.skill_withdrawn}
        for run in runs.filter(pk__in=[row["run_id"] for row in rows])
    }
    return [{**row, **added[row["run_id"]]} for row in rows]


def _own_record(suite: Suite, runner: Account) -> dict[str, Any]:
    """Open and failed runs are on no board, so a runner finds them here."""
    latest = (
        suite.runs.filter(runner=runner)
        .select_related("chain", "policy")
        .order_by("-log_index")[:OWN_RUNS_SHOWN]
    )
    return {
        "runs_left": runs_left_today(suite, runner),
        "own_runs": [(run, score_of_run(run), failure_for(run, runner)) for run in latest],
        "has_open_run": any(not run.ending for run in latest),
    }
