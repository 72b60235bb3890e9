"""What templates need of a policy, a contract or a run, and cannot work out themselves."""

import json
from typing import Any

from django import template

from arena.models import Run
from arena.pages.tasks import page_of_task
from evals.content import json_object

register = template.Library()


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
