"""A published task carries its suite's tools and format. People would rather read them once."""

from collections import Counter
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
        t.asking_instead({key: asked[key] for key in asked if key not in shared})
        for t, asked in zip(tasks, requests, strict=True)
    )


def split_usual_tools(tasks: Sequence[Task]) -> tuple[dict[str, Any], tuple[Task, ...]]:
    """The tools that most of the tasks have, and the tasks as a suite with those tools would write them."""
    requests = [task.asked for task in tasks]
    texts = [compact_json(asked["tools"]) if asked.get("tools") else "" for asked in requests]
    usual, count = Counter(texts).most_common(1)[0] if texts else ("", 0)
    if not usual or 2 * count <= len(tasks):
        return {}, tuple(tasks)
    tools = [asked.pop("tools", []) for asked in requests]
    return {"tools": tools[texts.index(usual)]}, tuple(
        t.asking_instead(asked if text == usual else asked | {"tools": own})
        for t, asked, text, own in zip(tasks, requests, texts, tools, strict=True)
    )


def _is_shared(key: str, requests: Sequence[dict[str, Any]]) -> bool:
    # Compared as text: Python takes 1 for true and ignores the order of keys, and a hash does neither.
    first = compact_json(requests[0].get(key))
    return all(key in asked and compact_json(asked[key]) == first for asked in requests)
