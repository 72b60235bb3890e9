"""The boards, as the documents that both the JSON routes and the pages show."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import Any, TypeVar

from django.db.models import Exists, OuterRef, QuerySet

from arena.boards.schema import (
    Badge,
    BoardHeading,
    BoardRow,
    ChallengeBoard,
    LeaderboardDocument,
    RunnerRow,
    SuiteBoard,
)
from arena.links import run_url, suite_url
from arena.models import Policy, Standing, Suite
from evals.content import Mode
from evals.scoring.statistics import score_bps, wilson_bps
from evals.scoring.tallies import tag_scores
from receipts.formats import Payer
from receipts.log import store
from sable.canonical import timestamp
from sable.database import snapshot

Row = dict[str, Any]  # a row as a page adds to it
_AnyRow = TypeVar("_AnyRow", bound=BoardRow)

ORDERING = (
    "within each suite: score_bps descending, then ran_at descending, then model ascending. Equal scores "
    "share a rank. Nothing is weighted, and suites are never added together. A row shows the last run "
    "that its subject completed under the current policy, even if an earlier one scored higher. A run with "
    "a failed call has no score."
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

_RUN_FIELDS = (
    "run_id",
    "run__passed",
    "run__total",
    "run__samples",
    "run__tag_counts",
    "run__ran_at",
    "run__receipt_count",
    "run__cost_micro_usd",
    "run__chain__truncated",
    "run__chain__filtered",
)
_ROW_FIELDS = ("policy_id", "policy__suite_id", "model", "attempts", "failed_attempts", *_RUN_FIELDS)
_RUNNER_FIELDS = (
    "runner__runner_id",
    "runner__username",
    "runner__name_withdrawn",
    "run__payer",
    "run__skill_id",
)


def leaderboard(slug: str | None = None) -> LeaderboardDocument:
    """A fixed number of queries, none of which reads more than one run for each row."""
    suites = Suite.objects.filter(slug=slug) if slug else Suite.objects.all()
    standings = Standing.objects.filter(runner=None, run__isnull=False, policy__suite__in=suites)
    rostered = Exists(Suite.roster.through.objects.filter(suite=OuterRef("pk")))
    with snapshot():
        log_size = store.size()
        listed = list(suites.select_related("policy").annotate(rostered=rostered))
        rows = _rows_by_suite(standings, _ROW_FIELDS, _row)
    boards = [
        _suite_board(suite, rows.get(suite.pk, []))
        for suite in listed
        if suite.rostered or suite.pk in rows or not suite.has_challenge_board
    ]
    return {"suites": boards, "ordering": ORDERING, "trust_model": TRUST_MODEL, "log_size": log_size}


def challenge_boards(suites: QuerySet[Suite], model: str = "") -> list[ChallengeBoard]:
    standings = Standing.objects.filter(runner__isnull=False, run__isnull=False, policy__suite__in=suites)
    with snapshot():
        log_size = store.size()
        listed = list(suites.select_related("policy"))
        chosen = standings.filter(model=model) if model else standings
        rows = _rows_by_suite(chosen, (*_ROW_FIELDS, *_RUNNER_FIELDS), _runner_row)
    return [_challenge_board(suite, rows.get(suite.pk, []), log_size) for suite in listed]


def badge_of(policy: Policy) -> Badge:
    rules = policy.terms["challenge"]
    return "comparable" if rules and rules["mode"] == Mode.PINNED else "mixed_model"


def _suite_board(suite: Suite, rows: list[BoardRow]) -> SuiteBoard:
    standings, superseded = _split(rows, suite.current)
    return {**_suite_heading(suite), "standings": _rank(standings), "superseded": superseded}


def _challenge_board(suite: Suite, rows: list[RunnerRow], log_size: int) -> ChallengeBoard:
    policy = suite.current
    standings, superseded = _split(rows, policy)
    rules = policy.terms["challenge"] or {}
    by_model = groupby(sorted(standings, key=lambda row: row["model"]), lambda row: row["model"])
    return {
        **_suite_heading(suite),
        "mode": rules.get("mode"),
        "models": rules.get("models"),
        "payer": rules.get("payer"),
        "max_skill_bytes": rules.get("max_skill_bytes"),
        "runs_per_day": suite.runs_per_day,
        "sponsor_budget_micro_usd": suite.sponsor_budget_micro_usd,
        "sponsor_left_micro_usd": suite.sponsor_left_micro_usd,
        "judge": policy.terms["judge"],
        "comparable": badge_of(policy) == "comparable",
        "log_size": log_size,
        "groups": [{"model": model, "standings": _rank(list(group))} for model, group in by_model],
        "superseded": superseded,
        "ordering": f"{ORDERING} Runners are ranked only against others who used the same model.",
        "trust_model": f"{TRUST_MODEL} {SKILL_NOTICE}",
    }


def _suite_heading(suite: Suite) -> BoardHeading:
    return {
        "suite": suite.slug,
        "name": suite.name,
        "tasks_sha256": suite.current.tasks_id,
        "suite_url": suite_url(suite.slug),
        "policy_version": suite.current.version,
        "total": suite.current.terms["total"],
        "scorer": suite.current.terms["judge"]["scorer"],
    }


def _rows_by_suite(
    standings: QuerySet[Standing], fields: Sequence[str], row_of: Callable[[dict[str, Any], Policy], _AnyRow]
) -> dict[int, list[_AnyRow]]:
    policies = Policy.objects.filter(pk__in=standings.values("policy")).defer("system").in_bulk()
    rows: dict[int, list[_AnyRow]] = {}
    for values in standings.values(*fields):
        row = row_of(values, policies[values["policy_id"]])
        rows.setdefault(values["policy__suite_id"], []).append(row)
    return rows


def _row(values: dict[str, Any], policy: Policy) -> BoardRow:
    passed, total, samples = values["run__passed"], values["run__total"], values["run__samples"]
    return {
        "rank": None,
        "model": values["model"],
        "score_bps": score_bps(passed, total),
        "ci95_bps": list(wilson_bps(passed, total, samples)),
        "passed": passed,
        "total": total,
        "ran_at": timestamp(values["run__ran_at"]),
        "run_id": values["run_id"],
        "receipt_count": values["run__receipt_count"],
        "cost_micro_usd": values["run__cost_micro_usd"],
        "run_url": run_url(values["run_id"]),
        "tasks_sha256": policy.tasks_id,
        "policy_version": policy.version,
        "attempts": values["attempts"],
        "failed_attempts": values["failed_attempts"],
        "scorer": policy.terms["judge"]["scorer"],
        "truncated": values["run__chain__truncated"],
        "filtered": values["run__chain__filtered"],
        "samples": samples,
        "tags": tag_scores(values["run__tag_counts"], samples),
    }


def _runner_row(values: dict[str, Any], policy: Policy) -> RunnerRow:
    return {
        **_row(values, policy),
        "runner": values["runner__runner_id"],
        "runner_name": None if values["runner__name_withdrawn"] else values["runner__username"],
        "payer": values["run__payer"],
        "key": "runner" if values["run__payer"] == Payer.RUNNER_KEY else "platform",
        "badge": badge_of(policy),
        "judge": policy.terms["judge"],
        "skill_sha256": values["run__skill_id"],
    }


def _split(rows: Iterable[_AnyRow], current: Policy) -> tuple[list[_AnyRow], list[_AnyRow]]:
    """The standings and the superseded rows. A subject appears once, under its newest policy with a score."""
    by_version = sorted(rows, key=lambda row: row["policy_version"])
    newest = {(row["model"], row.get("runner", "")): row for row in by_version}
    ordered = [newest[subject] for subject in sorted(newest)]
    ordered.sort(key=lambda row: (row["policy_version"], row["score_bps"], row["ran_at"]), reverse=True)
    return (
        [row for row in ordered if row["policy_version"] == current.version],
        [row for row in ordered if row["policy_version"] != current.version],
    )


def _rank(rows: list[_AnyRow]) -> list[_AnyRow]:
    first_place_of: dict[int, int] = {}
    for place, row in enumerate(rows, start=1):
        row["rank"] = first_place_of.setdefault(row["score_bps"], place)
    return rows
