"""A run's verdicts, added up by task and by tag. Call number `task * samples + sample` has each verdict."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from typing_extensions import TypedDict

from evals.results.statistics import score_bps, wilson_bps
from sable.api.json_types import Count

Verdicts = tuple[bool, ...]  # of one task's samples, in order
TaskVerdicts = Mapping[int, Verdicts]  # by the task's index


class TagScore(TypedDict):
    tag: str
    passed: Count
    total: Count
    score_bps: Count
    ci95_bps: list[Count]


def verdicts_by_task(by_call: Mapping[int, bool], samples: int) -> dict[int, Verdicts]:
    """A task that lacks one of its samples is absent."""
    by_task: dict[int, list[bool]] = {}
    for call in sorted(by_call):
        by_task.setdefault(call // samples, []).append(by_call[call])
    return {task: tuple(each) for task, each in by_task.items() if len(each) == samples}


def flaky_tasks(verdicts: TaskVerdicts) -> list[int]:
    return sorted(task for task, each in verdicts.items() if any(each) and not all(each))


def tag_counts(tags: Iterable[Sequence[str]], verdicts: TaskVerdicts) -> list[list[Any]]:
    """`[tag, passed, total]` in order of tag, from each task's `tags` in a completed run."""
    passed, total = Counter[str](), Counter[str]()
    for task, names in enumerate(tags):
        for name in names:
            passed[name] += sum(verdicts[task])
            total[name] += len(verdicts[task])
    return [[name, passed[name], total[name]] for name in sorted(total)]


def tag_scores(counts: Iterable[Sequence[Any]], samples: int) -> list[TagScore]:
    return [
        {
            "tag": tag,
            "passed": passed,
            "total": total,
            "score_bps": score_bps(passed, total),
            "ci95_bps": list(wilson_bps(passed, total, samples)),
        }
        for tag, passed, total in counts
    ]
