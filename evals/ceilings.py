"""What a run's calls hold. Its ceiling is their sum, so nobody can be charged more."""

from collections.abc import Sequence

from catalogue.pricing import Price, Usage, typical_tokens
from evals.asking import TaskRequest, request_for, text_bytes
from evals.content import Settings, Task
from evals.scoring import judge
from evals.scoring.scorers import Marking

# For estimates only: the share of its token limit that an answer is taken to use.
TYPICAL_SHARE_OF_LIMIT = 4


def answer_hold(task: Task, settings: Settings, price: Price) -> int:
    return price.cost_micro_usd(request_for(task, settings).bound)


def judge_hold(task: Task, settings: Settings, price: Price, marking: Marking | None = None) -> int:
    """For one try, and nothing for a task with no rubric."""
    request = request_for(task, settings, marking).judge if task.rubrics else None
    return price.cost_micro_usd(request.bound) if request else 0


def answers_ceiling(tasks: Sequence[Task], settings: Settings, price: Price) -> int:
    return settings.samples * sum(answer_hold(task, settings, price) for task in tasks)


def judge_ceiling(
    tasks: Sequence[Task], settings: Settings, price: Price | None, marking: Marking | None = None
) -> int:
    holds = (judge_hold(task, settings, price, marking) for task in tasks) if price else ()
    return judge.TRIES * settings.samples * sum(holds)


def answers_estimate(tasks: Sequence[Task], settings: Settings, price: Price) -> int:
    usages = (_typical_usage(request_for(task, settings)) for task in tasks)
    return settings.samples * sum(map(price.cost_micro_usd, usages))


def _typical_usage(request: TaskRequest) -> Usage:
    prompt_tokens = typical_tokens(sum(map(text_bytes, request.texts)))
    return Usage(prompt_tokens, request.max_tokens // TYPICAL_SHARE_OF_LIMIT)
