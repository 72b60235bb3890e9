"""What templates need of a policy, a contract or a run, and cannot work out themselves."""

import json
from datetime import datetime
from typing import Any

from django import template
from django.utils import timezone

from arena.boards.schema import SealDocument
from arena.boards.scores import ranking_bps
from arena.models import Run
from arena.pages.tasks import page_of_task
from arena.seals import PROMISE, UNCHECKED
from evals.content import json_object

register = template.Library()
register.filter(ranking_bps)


@register.filter
def parameters(text: str | None) -> list[tuple[str, str]]:
    """Each name with its value, from the JSON text in which terms keep them."""
    return [(name, json.dumps(value, ensure_ascii=False)) for name, value in json_object(text).items()]


@register.filter
def pinned_parameters(policy: dict[str, Any]) -> list[tuple[str, str]]:
    """The pinned model's own, except where the suite's win."""
    pin = (policy["challenge"] or {}).get("pinned_route") or {}
    overruled = json_object(policy["settings"].get("parameters"))
    return [(name, value) for name, value in parameters(pin.get("parameters")) if name not in overruled]


@register.filter
def task_count(run: Run) -> int:
    return run.total // run.samples


@register.filter
def tasks_in_row(row: dict[str, Any]) -> int:
    return int(row["total"] // row["samples"])


@register.filter
def judge_cost(row: dict[str, Any]) -> int:
    return int(row["cost_micro_usd"] - row["answer_cost_micro_usd"])


@register.filter
def utc(time: str) -> str:
    return f"{datetime.fromisoformat(time):%Y-%m-%d %H:%M} UTC"


@register.filter
def has_ended(seal: SealDocument | None) -> bool:
    return bool(seal and (seal["revealed_at"] or datetime.fromisoformat(seal["until"]) <= timezone.now()))


@register.simple_tag
def seal_promise(seal: SealDocument) -> str:
    return PROMISE if seal["revealed_at"] else f"{PROMISE} {UNCHECKED}"


@register.simple_tag
def place_in_suite(signed: dict[str, Any]) -> dict[str, Any] | None:
    """Which task a public run's receipt is for. Its index says so only with the contract's samples."""
    runs = Run.objects.filter(pk=signed["run_id"], contract_sha256=signed["contract_sha256"] or "")
    if not (run := runs.only("contract").first()):
        return None
    samples = run.terms["settings"].get("samples", 1)
    task, sample = divmod(signed["index"], samples)
    place = {"task": task + 1, "sample": sample + 1, "samples": samples, "page": page_of_task(task)}
    return place | {"contract": run.terms}
