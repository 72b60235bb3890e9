"""What every version of the formats defines, and the spellings that they all share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple, Protocol

from arena.audit.shapes import matching

sha256 = matching("[0-9a-f]{64}")
# Ids and slugs are put into the paths that the auditor asks for, so neither may be `..` or hold a slash.
identifier = matching("[A-Za-z0-9_-]{1,100}")
slug = matching("[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}")
time_text = matching("2[0-9]{3}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}Z")


def moment(value: Any) -> bool:
    try:
        return time_text(value) and bool(datetime.fromisoformat(value))
    except ValueError:
        return False


class Usage(NamedTuple):
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int = 0
    cache_write_tokens: int = 0


class Price(Protocol):
    def cost_micro_usd(self, usage: Usage) -> int: ...

    def held_micro_usd(self, bound: Usage) -> int: ...


@dataclass(frozen=True, slots=True)
class Version:
    tasks: Any  # these three are shapes
    policy: Any
    contract: Any
    entries: Mapping[str, Any]  # shapes by type
    judge_tries: int
    run_lifetime: timedelta
    answer_bound: Callable[[int, int, int], Usage]
    judge_bound: Callable[[int, int, int, int, int], Usage]
    # From passed, total and samples, the score and its interval. Points stand for `passed` in a mean's.
    score: Callable[[Any, int, int], tuple[int, list[int]]]
    receipt: Any  # the shape of those under a contract of this version
    price: Callable[..., Price]  # takes the keys of a contract's price
    receipt_version: int = 1
    # Held for each rubric of a task that has several. None if a task may have only one.
    listed_rubric_bytes: int | None = None
    judges_unanswered: bool = True  # whether even a task with nothing to grade has a judge's receipt
    judges_empty: bool = True  # whether an empty reply has one, if it was not cut and there is no `extract`
    judge_sees_system: bool = False
    has_points: bool = False  # otherwise a pass earns every point, and a seal logs the count of receipts
    # The kinds of assertion that the judge decides, with what a hold adds for the wording around each value.
    judged_kinds: Mapping[str, int] = field(default_factory=lambda: {"rubric": 0})
