"""One page of a suite's tasks, and the signed verdicts on them."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db.models import QuerySet

from arena.api.schema import PublicSuite
from arena.boards import Row
from arena.models import Run
from evals.content import Task, tasks_from_canonical
from evals.scoring import judge
from evals.scoring.assertions import Assertion
from evals.scoring.display import shown_values
from receipts.models import Receipt
from sable.canonical import compact_json

TASKS_A_PAGE = 25


def numbered(document: PublicSuite, indexes: Iterable[int]) -> list[dict[str, Any]]:
    """Tasks of a suite document. Pages count them from 1, and receipts from 0."""
    return [_shown(index, _stored_task(document, index)) for index in indexes]


def verdict_grid(rows: Sequence[Row], indexes: Sequence[int]) -> list[dict[str, Any]]:
    chains = dict(Run.objects.filter(pk__in=[row["run_id"] for row in rows]).values_list("pk", "chain_id"))
    receipts = Receipt.objects.filter(
        chain__in=chains.values(), passed__isnull=False, task_index__range=(indexes[0], indexes[-1])
    )
    verdicts = {
        (chain_id, index): passed
        for chain_id, index, passed in receipts.values_list("chain_id", "task_index", "passed")
    }
    return [row | {"verdicts": [verdicts.get((chains[row["run_id"]], i)) for i in indexes]} for row in rows]


def verdict_receipts(run: Run, *, only_failed: bool) -> QuerySet[Receipt]:
    receipts = Receipt.objects.filter(chain=run.chain_id, chain__shared=True, passed__isnull=False)
    return (receipts.filter(passed=False) if only_failed else receipts).order_by("task_index")


def explain(run: Run, verdicts: Sequence[Receipt], document: PublicSuite) -> list[dict[str, Any]]:
    """Each verdict with its task, the assertions that failed, and the receipts of the task's calls."""
    # A task's receipts are neighbours in the chain, and the verdict is on the last.
    places = {(receipt.seq or 0) - back for receipt in verdicts for back in range(judge.TRIES + 1)}
    calls = [receipt.facts for receipt in run.chain.receipts.filter(seq__in=places).order_by("seq")]
    explained = []
    for signed in (receipt.facts["task"] for receipt in verdicts):
        index = signed["index"]
        task = _shown(index, _stored_task(document, index), signed["failed_assertions"])
        receipts = [call for call in calls if call["task"]["index"] == index]
        explained.append(task | {"passed": signed["passed"], "receipts": receipts})
    return explained


def _stored_task(document: PublicSuite, index: int) -> Task:
    try:
        return tasks_from_canonical(compact_json([document["tasks"][index]]))[0]
    except (LookupError, TypeError, ValueError):
        return Task("", ())  # damaged beyond reading; the page warns that the hash no longer matches


def _shown(index: int, task: Task, failed: Sequence[int] = ()) -> dict[str, Any]:
    assertions = [
        {"type": assertion.type, "value": _value_text(assertion), "failed": place in failed}
        for place, assertion in enumerate(task.assertions)
    ]
    return {"number": index + 1, "prompt": task.prompt, "assertions": assertions}


def _value_text(assertion: Assertion) -> str:
    shown = shown_values(assertion.type, assertion.value)
    return compact_json(shown) if isinstance(assertion.value, tuple) else "".join(shown)
