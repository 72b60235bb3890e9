"""The rows that a board must have at a given size of the log."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from arena.audit.facts import Policy, Run, Suite
from arena.audit.shapes import Document

# What release 0.1.0 does not serve. A server that shows any of them anywhere must show them all on each row.
FRANK_COLUMNS = frozenset(
    {"engine", "upstream_model", "route_attempts", "other_routes", "route_rank", "sealed"}
    | {"answer_cost_micro_usd", "distinct_tasks"}
)


def rows_of(
    suite: Suite, current: Policy, size: int, *, of_runners: bool
) -> tuple[list[Document], list[Document]]:
    """Each subject's latest completed run: those under the current policy, and the others."""
    latest: dict[tuple[str, str], Run] = {}
    closed: Counter[tuple[tuple[str, str], int, str]] = Counter()
    on_route: Counter[tuple[str, tuple[str, str]]] = Counter()  # by runner, under any id and version
    routes = defaultdict[tuple[str, str], Counter[tuple[str, str]]](Counter)  # by subject
    for run in suite.runs:
        if bool(run.contract["runner"]) == of_runners and (closing := run.closing_within(size)):
            closed[run.subject, run.policy.version, closing["status"]] += 1
            on_route[run.subject[1], run.route] += 1
            routes[run.subject][run.route] += 1
            if closing["status"] == "completed":
                latest[run.subject] = run
    rows = []
    for subject, run in sorted(latest.items()):
        completed, failed = (closed[subject, run.policy.version, end] for end in ("completed", "failed"))
        sealed = run.policy.is_sealed(size)
        row = run.columns(run.closing, sealed=sealed) | {
            "rank": None,
            "attempts": completed + failed,
            "failed_attempts": failed,
            **_named(run.route),
            "route_attempts": on_route[subject[1], run.route],
            "other_routes": [
                _named(route) | {"attempts": attempts}
                for route, attempts in sorted(routes[subject].items())
                if route != run.route
            ],
            "sealed": sealed,
        }
        rows.append(row | runner_columns(run) | {"route_rank": None} if of_runners else row)
    rows.sort(key=lambda row: (row["policy_version"], _ranking_bps(row), row["ran_at"]), reverse=True)
    return (
        [row for row in rows if row["policy_version"] == current.version],
        [row for row in rows if row["policy_version"] != current.version],
    )


def runner_columns(run: Run) -> Document:
    return {
        "runner": run.contract["runner"],
        "payer": run.contract["payer"],
        "key": "runner" if run.contract["payer"] == "runner_key" else "platform",
        "badge": "comparable" if run.policy.comparable else "mixed_model",
        "judge": run.policy.terms["judge"],
    }


def rank(rows: list[Document], column: str, *within: str) -> None:
    """Fills in `column`, ranking each row among those that share its values of `within`."""
    above: Counter[tuple[str, ...]] = Counter()
    places: dict[tuple[tuple[str, ...], int], int] = {}
    for row in rows:
        above[group := tuple(row[name] for name in within)] += 1
        row[column] = places.setdefault((group, _ranking_bps(row)), above[group])


def unshown_history(rows: list[Document]) -> Iterator[str]:
    """For a server too old to say so on its rows."""
    for row in rows:
        if row["route_attempts"] > row["attempts"] or row["other_routes"]:
            yield (
                f"The row of {row['run_id']} does not say that its route has {row['route_attempts']} "
                f"attempts under all ids and versions, and its id {len(row['other_routes'])} other routes."
            )


def _ranking_bps(row: Document) -> int:
    return int(row["mean_points_bps" if row.get("metric") == "mean" else "score_bps"])


def _named(route: tuple[str, str]) -> Document:
    return {"engine": route[0], "upstream_model": route[1]}
