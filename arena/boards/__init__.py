"""The boards, as the documents that both the JSON routes and the pages show."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet, Subquery, Sum
from django.utils import timezone

from arena import seals
from arena.boards.headings import badge_of, heading_of
from arena.boards.rows import AnyRow, house_rows, runner_rows
from arena.boards.schema import BoardRow, ChallengeBoard, LeaderboardDocument, RunnerRow, SuiteBoard
from arena.boards.scores import ranking_bps
from arena.models import Policy, RouteRecord, Suite
from evals.content import Metric
from receipts.log import store
from sable.db.connections import snapshot

Row = dict[str, Any]  # a row as a page adds to it

_ROWS_SHOWN = (
    "A row shows the last run that its subject completed under the current policy, even if an earlier one "
    "scored higher. A run with a failed call has no score."
)
_BY_PASSES = (
    "within each suite: score_bps descending, then ran_at descending, then model ascending. Equal scores "
    f"share a rank. Nothing is weighted, and suites are never added together. {_ROWS_SHOWN}"
)
_BY_MEAN = (
    "by the mean of the tasks' points, not by the share of tasks passed: mean_points_bps descending, then "
    "ran_at descending, then model ascending. Equal means share a rank, and ci95_bps is the mean's interval. "
    f"Weights count only within a task, and suites are never added together. {_ROWS_SHOWN}"
)
_EXCEPT_BY_MEAN = (
    "The exception is a suite with metric: mean, whose board says so. It is ranked by mean_points_bps, the "
    "mean of its tasks' points, in which each assertion counts by its weight."
)
TRUST_MODEL = (
    "attested: every task of every run is a real metered inference with a signed receipt, and each run "
    "enters an append-only log before its first call, so anyone can recount a score and see that no run was "
    "hidden. That is short of proof. The operator's key could sign an untrue verdict, trial runs could be "
    "made outside the log, and the model's identity is the engine's word. Answers are not kept, so they "
    "cannot be marked again: to test a score, rerun its tasks yourself. Published tasks can also end up in "
    "a model's training data."
)
SKILL_NOTICE = (
    "The tasks are public, so a skill may simply contain the answers, and a runner can retry until lucky. "
    "Read a row's skill and its attempts before you trust its score."
)


def leaderboard(slug: str | None = None) -> LeaderboardDocument:
    suites = Suite.objects.filter(slug=slug) if slug else Suite.objects.all()
    rostered = Exists(Suite.roster.through.objects.filter(suite=OuterRef("pk")))
    with snapshot():
        log_size, now = store.size(), timezone.now()
        listed = list(suites.select_related("policy").annotate(rostered=rostered))
        rows = house_rows(Policy.objects.filter(suite__in=suites))
    boards = [
        _suite_board(suite, rows.get(suite.pk, []), now)
        for suite in listed
        if suite.rostered or suite.pk in rows or not suite.has_challenge_board
    ]
    ordering = ordering_of_all(boards)
    return {"suites": boards, "ordering": ordering, "trust_model": TRUST_MODEL, "log_size": log_size}


def ordering_of_all(boards: Iterable[Mapping[str, Any]]) -> str:
    has_a_mean = any(board["metric"] == Metric.MEAN for board in boards)
    return f"{_BY_PASSES} {_EXCEPT_BY_MEAN}" if has_a_mean else _BY_PASSES


def _ordering(policy: Policy) -> str:
    return _BY_MEAN if policy.metric == Metric.MEAN else _BY_PASSES


def challenge_boards(suites: QuerySet[Suite], model: str = "") -> list[ChallengeBoard]:
    records = RouteRecord.objects.filter(suite=OuterRef("pk"), runner__isnull=False).values("suite")
    attempts = Subquery(records.annotate(count=Sum("attempts")).values("count"))
    with snapshot():
        log_size, now = store.size(), timezone.now()
        listed = list(suites.select_related("policy").annotate(runner_attempts=attempts))
        rows = runner_rows(Policy.objects.filter(suite__in=suites))
    return [
        _challenge_board(suite, rows.get(suite.pk, []), model, suite.runner_attempts or 0, log_size, now)
        for suite in listed
    ]


def version_shown(board: Mapping[str, Any], ranked: Sequence[object]) -> int:
    """While the newest version has no rows, a page shows the last version that has some, unranked."""
    stand_in = board["superseded"][0] if board["superseded"] and not ranked else board
    return int(stand_in["policy_version"])


def notice_on_skills(policy: Policy) -> str:
    if policy.is_sealed:
        return f"{seals.PROMISE} {seals.UNCHECKED}"
    return seals.PROMISE if policy.sealed_until else SKILL_NOTICE


def _suite_board(suite: Suite, rows: list[BoardRow], now: datetime) -> SuiteBoard:
    standings, superseded = _split(rows, suite.current)
    if _has_ranks(suite.current, now):
        _rank(standings, "rank", "policy_version")
    ordering = _ordering(suite.current)
    return {**heading_of(suite, now), "standings": standings, "superseded": superseded, "ordering": ordering}


def _challenge_board(
    suite: Suite, rows: list[RunnerRow], model: str, attempts: int, log_size: int, now: datetime
) -> ChallengeBoard:
    policy = suite.current
    standings, superseded = _split(rows, policy)
    rules, groups = policy.terms["challenge"] or {}, _grouped(standings, "model")
    if _has_ranks(policy, now):
        _rank(standings, "rank", "model")
        _rank(standings, "route_rank", "engine", "upstream_model")
    return {
        **heading_of(suite, now),
        "mode": rules.get("mode"),
        "models": rules.get("models"),
        "payer": rules.get("payer"),
        "max_skill_bytes": rules.get("max_skill_bytes"),
        "runs_per_day": suite.runs_per_day,
        "sponsor_budget_micro_usd": suite.sponsor_budget_micro_usd,
        "sponsor_left_micro_usd": seals.budget_shown_micro_usd(suite),
        "judge": policy.terms["judge"],
        "comparable": badge_of(policy) == "comparable",
        "runner_attempts": attempts,
        "log_size": log_size,
        "groups": [
            {"model": group[0]["model"], "standings": group}
            for group in groups
            if model in ("", group[0]["model"])
        ],
        "superseded": [row for row in superseded if model in ("", row["model"])],
        "ordering": f"{_ordering(policy)} Runners are ranked only against others who used the same model. "
        "route_rank is among those whom the same upstream model answered, under whatever id.",
        "trust_model": f"{TRUST_MODEL} {notice_on_skills(policy)}",
    }


def _split(rows: Iterable[AnyRow], current: Policy) -> tuple[list[AnyRow], list[AnyRow]]:
    """The standings and the superseded rows. A subject appears once, under its newest policy with a score."""
    by_version = sorted(rows, key=lambda row: row["policy_version"])
    newest = {(row["model"], row.get("runner", "")): row for row in by_version}
    ordered = [newest[subject] for subject in sorted(newest)]
    ordered.sort(key=lambda row: (row["policy_version"], ranking_bps(row), row["ran_at"]), reverse=True)
    return (
        [row for row in ordered if row["policy_version"] == current.version],
        [row for row in ordered if row["policy_version"] != current.version],
    )


def _has_ranks(policy: Policy, now: datetime) -> bool:
    return not policy.is_sealed or seals.status_of(policy, now) != "overdue"


def _rank(rows: Sequence[Any], column: str, *within: str) -> None:
    """Ranks each row among those that share its values of `within`. `rows` are in order of score."""
    for group in _grouped(rows, *within):
        first_place_of: dict[int, int] = {}
        for place, row in enumerate(group, 1):
            row[column] = first_place_of.setdefault(ranking_bps(row), place)


def _grouped(rows: Sequence[AnyRow], *fields: str) -> list[list[AnyRow]]:
    """In order of those fields. Each group keeps the order of its rows."""
    key: Any = itemgetter(*fields)
    return [list(group) for _, group in groupby(sorted(rows, key=key), key)]
