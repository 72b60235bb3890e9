"""Faults between a suite's settings and its tasks. A form changes only one side, so saving looks too."""

import json
from collections.abc import Iterable, Iterator, Sequence

from evals.content import Settings, Task, finished, json_object
from evals.scoring.scorers import SCORERS
from evals.suitefiles.options import impossible_choice, tool_names
from evals.suitefiles.tasks import task_bytes
from sable.limits import MAX_CALLS, MAX_SUITE_BYTES, MAX_SUITE_TAGS
from sable.reading.bounds import TOO_LARGE
from sable.reading.faults import Report, quoted
from sable.reading.fields import size_bytes


def check_together(settings: Settings, tasks: Sequence[Task], report: Report, tasks_key: str) -> None:
    if cause := lacking_kinds(settings.scorer, tasks):
        report.add(("scorer",), cause)
    if (calls := settings.samples * len(tasks)) > MAX_CALLS:
        report.add(("samples",), f"that makes {calls:,} calls a run; the limit is {MAX_CALLS:,}")
    if (count := len({tag for task in tasks for tag in task.tags})) > MAX_SUITE_TAGS:
        cause = (
            f"there are {count:,} different tags; the limit is {MAX_SUITE_TAGS:,}, since each gets a score"
        )
        report.add((tasks_key,), cause)
    shared_bytes = size_bytes(settings.options or "") * len(tasks)
    if shared_bytes and shared_bytes + sum(map(task_bytes, tasks)) > MAX_SUITE_BYTES:
        report.add((tasks_key,), f"with the suite's tools and format sent in each, the tasks are {TOO_LARGE}")
        return
    shared = json_object(settings.options)
    for index, task in enumerate(tasks):
        if (shared or task.request) and (cause := impossible_choice(shared | task.asked)):
            report.add((tasks_key, index), cause)
        for doubt in _calls_not_offered(task, settings):
            report.warn((tasks_key, index), doubt)


def lacking_kinds(scorer: str | None, tasks: Iterable[Task]) -> str | None:
    """Why the scorer that a suite names cannot score its tasks, if it cannot."""
    if not scorer:
        return None
    used = {item.type for task in tasks for item in task.assertions}
    lacking = sorted(name for name in used if not SCORERS[scorer].has_kind(name))
    return f"{scorer} has no {', '.join(lacking)}; name a later scorer, or none" if lacking else None


def _calls_not_offered(task: Task, settings: Settings) -> Iterator[str]:
    wanted = [json.loads(str(item.value))["name"] for item in task.assertions if item.type == "tool_call"]
    offered = tool_names(finished(task, settings).asked) if wanted else []
    for name in wanted:
        if name not in offered:
            yield f"expects a call of {quoted(name)}, which is not among its tools"
