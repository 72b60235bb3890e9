"""A published task carries its suite's tools and format. People would rather read them once."""

from collections.abc import Sequence
from typing import Any

from evals.content import OPTIONS, Task
from sable.canonical import compact_json


def split_shared(tasks: Sequence[Task]) -> tuple[dict[str, Any], tuple[Task, ...]]:
    """The options that every task has alike, and the tasks without them."""
    if not (tasks and all(task.request for task in tasks)):
        return {}, tuple(tasks)
    requests = [task.asked for task in tasks]
    shared = {key: requests[0][key] for key in OPTIONS if _is_shared(key, requests)}
    return shared, tuple(
        Task.asking({key: asked[key] for key in asked if key not in shared}, t.assertions, t.id, t.tags)
        for t, asked in zip(tasks, requests, strict=True)
    )


def _is_shared(key: str, requests: Sequence[dict[str, Any]]) -> bool:
    # Compared as text: Python takes 1 for true and ignores the order of keys, and a hash does neither.
    first = compact_json(requests[0].get(key))
    return all(key in asked and compact_json(asked[key]) == first for asked in requests)
