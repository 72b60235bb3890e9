"""A run's verdicts, added up by task and by tag. Call number `task * samples + sample` has each verdict."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from typing_extensions import TypedDict

from evals.results.statistics import score_bps, wilson_bps
from sable.api.json_types import Count


class TagScore(TypedDict):
    tag: str
    passed: Count
    total: Count
    score_bps: Count
    ci95_bps: list[Count]


def passes_by_task(verdicts: Mapping[int, bool], samples: int, counted: int | None = None) -> dict[int, int]:
    """How many of its first `counted` samples each task passed. A task that lacks one of them is absent."""
    counted = counted or samples
    scored, passes = Counter[int](), Counter[int]()
    for call, passed in verdicts.items():
        task, sample = divmod(call, samples)
        if sample < counted:
            scored[task] += 1
            passes[task] += passed
    return {task: passes[task] for task, count in scored.items() if count == counted}


def flaky_tasks(passes: Mapping[int, int], samples: int) -> list[int]:
    return sorted(task for task, count in passes.items() if 0 < count < samples)


def tag_counts(tags: Iterable[Sequence[str]], passes: Mapping[int, int], samples: int) -> list[list[Any]]:
    """`[tag, passed, total]` in order of tag, from each task's `tags` in a completed run."""
    passed, total = Counter[str](), Counter[str]()
    for task, names in enumerate(tags):
        for name in names:
            passed[name] += passes[task]
            total[name] += samples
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
