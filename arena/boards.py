"""The boards, as the documents that both the JSON routes and the pages show."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from arena.links import run_url, suite_url
from arena.models import Policy, Standing, Suite
from evals.content import Mode
from evals.scoring.statistics import score_bps, wilson_bps
from receipts.formats import Payer
from receipts.log import store
from sable.canonical import timestamp
from sable.database import snapshot

Row = dict[str, Any]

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
    "run__ran_at",
    "run__receipt_count",
    "run__cost_micro_usd",
)
_ROW_FIELDS = ("policy_id", "policy__suite_id", "model", "attempts", "failed_attempts", *_RUN_FIELDS)
_RUNNER_FIELDS = (
    "runner__runner_id",
    "runner__username",
    "runner__name_withdrawn",
    "run__payer",
    "run__skill_id",
)


def leaderboard(slug: str | None = None) -> dict[str, Any]:
    """A fixed number of queries, none of which reads more than one run for each row."""
    suites = Suite.objects.filter(slug=slug) if slug else Suite.objects.all()
    standings = Standing.objects.filter(runner=None, run__isnull=False, policy__suite__in=suites)
    rostered = Exists(Suite.roster.through.objects.filter(suite=OuterRef("pk")))
    with snapshot():
        log_size = store.size()
        listed = list(suites.select_related("policy").annotate(rostered=rostered))
        rows = _rows_by_suite(standings, of_runners=False)
    boards = [
        _suite_heading(suite) | _split(rows.get(suite.pk, []), suite.current)
        for suite in listed
        if suite.rostered or suite.pk in rows or not suite.has_challenge_board
    ]
    for board in boards:
        _rank(board["standings"])
    return {"suites": boards, "ordering": ORDERING, "trust_model": TRUST_MODEL, "log_size": log_size}


def challenge_boards(suites: QuerySet[Suite], model: str = "") -> list[dict[str, Any]]:
    standings = Standing.objects.filter(runner__isnull=False, run__isnull=False, policy__suite__in=suites)
    with snapshot():
        log_size = store.size()
        listed = list(suites.select_related("policy"))
        rows = _rows_by_suite(standings.filter(model=model) if model else standings, of_runners=True)
    return [_challenge_board(suite, rows.get(suite.pk, []), log_size) for suite in listed]


def badge_of(policy: Policy) -> str:
    rules = policy.terms["challenge"]
    return "comparable" if rules and rules["mode"] == Mode.PINNED else "mixed_model"


def _challenge_board(suite: Suite, rows: list[Row], log_size: int) -> dict[str, Any]:
    policy, split = suite.current, _split(rows, suite.current)
    rules = policy.terms["challenge"] or {}
    by_model = groupby(sorted(split["standings"], key=lambda row: row["model"]), lambda row: row["model"])
    return _suite_heading(suite) | {
        **{name: rules.get(name) for name in ("mode", "models", "payer", "max_skill_bytes")},
        "runs_per_day": suite.runs_per_day,
        "sponsor_budget_micro_usd": suite.sponsor_budget_micro_usd,
        "sponsor_left_micro_usd": suite.sponsor_left_micro_usd,
        "judge": policy.terms["judge"],
        "comparable": badge_of(policy) == "comparable",
        "log_size": log_size,
        "groups": [{"model": model, "standings": _rank(list(group))} for model, group in by_model],
        "superseded": split["superseded"],
        "ordering": f"{ORDERING} Runners are ranked only against others who used the same model.",
        "trust_model": f"{TRUST_MODEL} {SKILL_NOTICE}",
    }


def _suite_heading(suite: Suite) -> dict[str, Any]:
    return {
        "suite": suite.slug,
        "name": suite.name,
        "tasks_sha256": suite.current.tasks_id,
        "suite_url": suite_url(suite.slug),
        "policy_version": suite.current.version,
        "total": suite.current.terms["total"],
    }


def _rows_by_suite(standings: QuerySet[Standing], *, of_runners: bool) -> dict[int, list[Row]]:
    policies = Policy.objects.filter(pk__in=standings.values("policy")).defer("system").in_bulk()
    rows: dict[int, list[Row]] = {}
    for values in standings.values(*_ROW_FIELDS, *(_RUNNER_FIELDS if of_runners else ())):
        policy = policies[values["policy_id"]]
        row = _row(values, policy) | (_runner_columns(values, policy) if of_runners else {})
        rows.setdefault(values["policy__suite_id"], []).append(row)
    return rows


def _row(values: dict[str, Any], policy: Policy) -> Row:
    passed, total = values["run__passed"], values["run__total"]
    return {
        "rank": None,
        "model": values["model"],
        "score_bps": score_bps(passed, total),
        "ci95_bps": list(wilson_bps(passed, total)),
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
    }


def _runner_columns(values: dict[str, Any], policy: Policy) -> Row:
    return {
        "runner": values["runner__runner_id"],
        "runner_name": None if values["runner__name_withdrawn"] else values["runner__username"],
        "payer": values["run__payer"],
        "key": "runner" if values["run__payer"] == Payer.RUNNER_KEY else "platform",
        "badge": badge_of(policy),
        "judge": policy.terms["judge"],
        "skill_sha256": values["run__skill_id"],
    }


def _split(rows: Iterable[Row], current: Policy) -> dict[str, list[Row]]:
    """Each subject appears once, under the newest policy that has a score for it."""
    by_version = sorted(rows, key=lambda row: row["policy_version"])
    newest = {(row["model"], row.get("runner", "")): row for row in by_version}
    ordered = [newest[subject] for subject in sorted(newest)]
    ordered.sort(key=lambda row: (row["policy_version"], row["score_bps"], row["ran_at"]), reverse=True)
    return {
        "standings": [row for row in ordered if row["policy_version"] == current.version],
        "superseded": [row for row in ordered if row["policy_version"] != current.version],
    }


def _rank(rows: list[Row]) -> list[Row]:
    first_place_of: dict[int, int] = {}
    for place, row in enumerate(rows, start=1):
        row["rank"] = first_place_of.setdefault(row["score_bps"], place)
    return rows
