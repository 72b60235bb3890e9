"""What a run's calls hold. Its ceiling is their sum, so nobody can be charged more."""

from collections.abc import Sequence

from catalogue.pricing import Price, Usage, typical_tokens
from evals.asking.requests import TaskRequest, request_for, text_bytes
from evals.content import Settings, Task
from evals.scoring import judge

# For estimates only: the share of its token limit that an answer is taken to use.
TYPICAL_SHARE_OF_LIMIT = 4


def answer_hold(task: Task, settings: Settings, price: Price, task_bytes: int | None = None) -> int:
    """Here and below, `task_bytes` is a seal's bound on the size of any task."""
    return price.cost_micro_usd(request_for(task, settings, task_bytes=task_bytes).bound)


def judge_hold(
    task: Task,
    settings: Settings,
    price: Price,
    judge_max_tokens: int = judge.MAX_TOKENS,
    task_bytes: int | None = None,
) -> int:
    """For one try, and nothing for a task with no rubric."""
    request = request_for(task, settings, judge_max_tokens, task_bytes).judge if task.rubrics else None
    return price.cost_micro_usd(request.bound) if request else 0


def answers_ceiling(
    tasks: Sequence[Task], settings: Settings, price: Price, task_bytes: int | None = None
) -> int:
    return settings.samples * sum(answer_hold(task, settings, price, task_bytes) for task in tasks)


def judge_ceiling(
    tasks: Sequence[Task],
    settings: Settings,
    price: Price | None,
    judge_max_tokens: int = judge.MAX_TOKENS,
    task_bytes: int | None = None,
) -> int:
    holds = (
        [judge_hold(task, settings, price, judge_max_tokens, task_bytes) for task in tasks] if price else [0]
    )
    # A seal also hides how many tasks have a rubric, so every task counts as one that does.
    return judge.TRIES * settings.samples * (max(holds) * len(tasks) if task_bytes else sum(holds))


def answers_estimate(
    tasks: Sequence[Task], settings: Settings, price: Price, task_bytes: int | None = None
) -> int:
    usages = (_typical_usage(request_for(task, settings, task_bytes=task_bytes)) for task in tasks)
    return settings.samples * sum(map(price.cost_micro_usd, usages))


def _typical_usage(request: TaskRequest) -> Usage:
    prompt_tokens = typical_tokens(request.stated_bytes or sum(map(text_bytes, request.texts)))
    return Usage(prompt_tokens, request.max_tokens // TYPICAL_SHARE_OF_LIMIT)
