"""One page of a suite's tasks, and the signed verdicts on them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from django.db.models import Count, F, Q, QuerySet

from arena.boards import Row
from arena.models import Run
from arena.pages.shown_tasks import Shown, shown
from arena.stored_tasks import StoredTasks
from evals.content import Metric, Task
from evals.results.statistics import mean_points_bps
from evals.scoring import judge
from receipts.models import Receipt

TASKS_A_PAGE = 25

_KEPT_BY_FILTER = {"failed": Q(failures__gt=0), "flaky": Q(failures__gt=0, passes__gt=0)}
FILTERS = tuple(_KEPT_BY_FILTER)


def page_of_task(index: int) -> int:
    return index // TASKS_A_PAGE + 1


def heading_of(stored: StoredTasks) -> dict[str, Any]:
    """The fields of the suite's document that pages show beside its tasks."""
    policy = stored.policy
    return {
        "suite": policy.terms["suite"],
        "policy_version": policy.version,
        "tasks_sha256": policy.tasks_id,
        "tasks_sha256_recomputed": stored.sha256,
        "tasks_sha256_matches": stored.matches,
    }


def numbered(tasks: StoredTasks, indexes: Iterable[int]) -> list[Shown]:
    """The tasks at these indexes. Indexes count from 0, as receipts do, and the numbers shown from 1."""
    return [_stored(tasks, index) for index in indexes]


def verdict_grid(rows: Sequence[Row], indexes: Sequence[int]) -> list[dict[str, Any]]:
    """Gives each row its `verdicts`: for each task, its `passes` and its points. The rows share a policy."""
    samples = rows[0]["samples"] if rows else 1
    chains = dict(Run.objects.filter(pk__in=[row["run_id"] for row in rows]).values_list("pk", "chain_id"))
    calls = (indexes[0] * samples, (indexes[-1] + 1) * samples - 1)
    receipts = Receipt.objects.filter(
        chain__in=chains.values(), passed__isnull=False, task_index__range=calls
    )
    cells = defaultdict[tuple[str, int], Counter[str]](Counter)
    for chain_id, call, passed, points in receipts.values_list(
        "chain_id", "task_index", "passed", "points_ppb"
    ):
        cells[chain_id, (call or 0) // samples].update(asked=1, passes=bool(passed), points_ppb=points or 0)

    def cell(row: Row, index: int) -> dict[str, int] | None:
        found = cells[chains[row["run_id"]], index]
        percent = mean_points_bps(found["points_ppb"], samples) // 100
        return {"passes": int(found["passes"]), "percent": percent} if found["asked"] == samples else None

    return [row | {"verdicts": [cell(row, index) for index in indexes]} for row in rows]


def verdict_receipts(run: Run) -> QuerySet[Receipt]:
    receipts = Receipt.objects.filter(chain=run.chain_id, chain__shared=True, passed__isnull=False)
    return receipts.order_by("task_index")


def decided_tasks(run: Run, only: str = "") -> Any:
    """The indexes of the tasks that have a verdict, for a paginator. `only` is blank or one of `FILTERS`."""
    if run.passed is not None and not only:
        return range(run.total // run.samples)
    by_task = verdict_receipts(run).annotate(task=F("task_index") / run.samples).values("task")
    counted = by_task.annotate(
        passes=Count("pk", filter=Q(passed=True)), failures=Count("pk", filter=Q(passed=False))
    )
    return counted.filter(_KEPT_BY_FILTER.get(only, Q())).order_by("task").values_list("task", flat=True)


def explain(run: Run, indexes: Iterable[int], tasks: StoredTasks) -> list[Shown]:
    """The tasks at these indexes, each with the assertions that failed and its samples' receipts."""
    wanted = [index * run.samples + sample for index in indexes for sample in range(run.samples)]
    verdicts = list(verdict_receipts(run).filter(task_index__in=wanted))
    # A sample's receipts are neighbours in the chain, and the verdict is on the last.
    places = {(receipt.seq or 0) - back for receipt in verdicts for back in range(judge.TRIES + 1)}
    calls = defaultdict[int, list[dict[str, Any]]](list)
    for receipt in run.chain.receipts.filter(seq__in=places).order_by("seq"):
        facts = receipt.facts
        calls[facts["task"]["index"]].append(facts)
    samples = [
        signed | {"number": signed["index"] % run.samples + 1, "receipts": calls[signed["index"]]}
        for signed in (receipt.facts["task"] for receipt in verdicts)
    ]
    by_task = groupby(samples, lambda sample: sample["index"] // run.samples)
    return [_decided(tasks, index, list(its_samples), run.policy.metric) for index, its_samples in by_task]


def _decided(tasks: StoredTasks, index: int, samples: list[dict[str, Any]], metric: str) -> Shown:
    passes = sum(sample["passed"] for sample in samples)
    endings = [sample["receipts"][0]["finish_reason"] for sample in samples]
    failed = [place for sample in samples for place in sample["failed_assertions"]]
    task = _stored(tasks, index, failed)

    def points_bps(*some: dict[str, Any]) -> int | None:
        if not (task["is_weighted"] or metric == Metric.MEAN):
            return None
        return mean_points_bps(sum(sample.get("points_ppb") or 0 for sample in some), len(some))

    return task | {
        "samples": [sample | {"points_bps": points_bps(sample)} for sample in samples],
        "points_bps": points_bps(*samples),
        "passes": passes,
        "passed": passes == len(samples),
        "truncated": endings.count("length"),
        "filtered": endings.count("content_filter"),
        "receipts": [receipt for sample in samples for receipt in sample["receipts"]],
    }


def _stored(tasks: StoredTasks, index: int, failed: Sequence[int] = ()) -> Shown:
    try:
        return shown(index, tasks[index], failed)
    except (LookupError, TypeError, ValueError, AttributeError):
        return shown(index, Task("", ()))  # damaged; the page warns that the hash no longer matches
