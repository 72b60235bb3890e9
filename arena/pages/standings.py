"""A suite's board as a page draws it: its rows, its plot, and the models that have no score to show."""

from collections import defaultdict
from operator import itemgetter
from typing import Any

from arena import boards
from arena.boards import Row
from arena.boards.rows import house_rows
from arena.models import Policy, Run, Standing
from arena.pages.charts import best_value, cost_plot
from sable.db.connections import snapshot

Board = dict[str, Any]


def current_boards(slug: str | None = None, *, limit: int | None = None) -> list[Board]:
    """`limit` bounds each of a suite's lists. No query reads a closed run that is not on a row."""
    with snapshot():
        listed = boards.leaderboard(slug)["suites"]
        failures, open_runs = _failures(), _open_runs()
    return [
        _drawn(dict(board), failures[board["suite"]], open_runs[board["suite"]], limit) for board in listed
    ]


def board_under(policy: Policy) -> Board | None:
    """The current board, or the unranked rows of an older policy. None if only runners compete."""
    if policy.pk == policy.suite.policy_id:
        return next(iter(current_boards(policy.suite.slug)), None)
    with snapshot():
        found = house_rows(Policy.objects.filter(pk=policy.pk)).get(policy.suite_id, [])
    rows = sorted(map(dict, found), key=itemgetter("model"))
    heading = {"suite": policy.suite.slug, "name": policy.suite.name, "metric": policy.metric}
    return heading | {"standings": rows} | _beside(rows, None)


def _drawn(board: Board, failures: list[Row], open_runs: list[Row], limit: int | None) -> Board:
    version = boards.version_shown(board, board["standings"])
    rows = board["standings"] + board["superseded"]
    lists = {
        "standings": [row for row in rows if row["policy_version"] == version],
        "superseded": [row for row in rows if row["policy_version"] != version],
        "unscored": _unscored(board, failures),
        "open_runs": open_runs,
    }
    shown = {name: rows[:limit] for name, rows in lists.items()}
    left_out = sum(len(lists[name]) - len(shown[name]) for name in lists)
    beside = _beside(lists["standings"], limit)
    return board | shown | beside | {"left_out": left_out, "version_shown": version}


def _beside(rows: list[Row], limit: int | None) -> Board:
    """The best value may be far down the ranking, so it is chosen from every row."""
    plotted = shown = rows[:limit]
    if len(shown) < len(rows) and not rows[0]["sealed"]:
        listed = {row["run_id"] for row in shown}
        plotted = shown + [row for row in best_value(rows) if row["run_id"] not in listed]
    return {
        "plot": cost_plot(plotted),
        "has_cut_answers": any(row["truncated"] or row["filtered"] for row in shown),
    }


def _unscored(board: Board, failures: list[Row]) -> list[Row]:
    """Models whose every run failed: under the current policy, or else under all that they ever ran."""
    scored = {row["model"] for row in board["standings"] + board["superseded"]}
    newest = {row["model"]: row for row in failures}
    return [
        row
        for model, row in newest.items()
        if model not in scored or row["policy__version"] == board["policy_version"]
    ]


def _failures() -> defaultdict[str, list[Row]]:
    standings = Standing.objects.filter(runner=None, run=None).order_by("model", "policy__version")
    by_suite = defaultdict[str, list[Row]](list)
    for row in standings.values("policy__suite__slug", "policy__version", "model", "failed_attempts"):
        by_suite[row["policy__suite__slug"]].append(dict(row))
    return by_suite


def _open_runs() -> defaultdict[str, list[Row]]:
    # Any further condition or order draws SQLite off the index of open runs, and through the whole history.
    runs = Run.objects.filter(ending="").values_list("model", "id", "runner_id", "suite__slug")
    by_suite = defaultdict[str, list[Row]](list)
    for model, run_id, runner_id, slug in sorted(runs):
        if runner_id is None:
            by_suite[slug].append({"model": model, "run_id": run_id})
    return by_suite
