"""What a suite asks, as frozen values, and the canonical text that is stored and hashed."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from evals.scoring.assertions import Assertion
from evals.scoring.kinds import RUBRIC
from sable.canonical import compact_json
from sable.errors import Fault


@dataclass(frozen=True, slots=True)
class Task:
    prompt: str
    assertions: tuple[Assertion, ...]
    id: str | None = None
    tags: tuple[str, ...] = ()

    @property
    def rubric(self) -> str | None:
        return next((str(item.value) for item in self.assertions if item.type == RUBRIC), None)


@dataclass(frozen=True, slots=True)
class Settings:
    max_tokens: int
    temperature: str | None = "0"  # a decimal with no exponent or trailing zeros; None if a model omits it
    system: str | None = None  # never empty
    trim: bool = False
    scorer: str | None = None  # None leaves it to Sable


class Mode(StrEnum):
    OPEN = "open"
    ALLOWLIST = "allowlist"
    PINNED = "pinned"


class PaymentRule(StrEnum):
    EITHER = "either"
    RUNNER_KEY = "runner_key"
    SPONSORED = "sponsored"


@dataclass(frozen=True, slots=True)
class RunSettings:
    """What makes a suite a challenge."""

    mode: Mode
    models: tuple[str, ...] = ()
    payer: PaymentRule = PaymentRule.EITHER
    max_skill_bytes: int = 2048
    sponsor_budget_micro_usd: int | None = None
    runs_per_day: int = 10


@dataclass(frozen=True, slots=True)
class SuiteDraft:
    """A suite as it was read and checked, before it is saved. None stands for a key that was not given."""

    tasks: tuple[Task, ...]
    settings: Settings
    name: str | None = None
    model: str | None = None
    slug: str | None = None
    roster: tuple[str, ...] | None = None
    challenge: RunSettings | None = None
    warnings: tuple[Fault, ...] = ()


def task_document(task: Task, prompt_key: str = "prompt") -> dict[str, Any]:
    assertions = [{"type": item.type, "value": item.value} for item in task.assertions]
    labels = {"id": task.id, "tags": list(task.tags)}
    return {prompt_key: task.prompt, "assertions": assertions} | {
        key: value for key, value in labels.items() if value
    }


def canonical_tasks(tasks: Iterable[Task]) -> str:
    return compact_json([task_document(task) for task in tasks])


def tasks_from_canonical(text: str) -> tuple[Task, ...]:
    return tuple(
        Task(
            task["prompt"],
            tuple(_assertion(**item) for item in task["assertions"]),
            task.get("id"),
            tuple(task.get("tags", ())),
        )
        for task in json.loads(text)
    )


def _assertion(type: str, value: str | int | list[str]) -> Assertion:
    return Assertion(type, tuple(value) if isinstance(value, list) else value)
