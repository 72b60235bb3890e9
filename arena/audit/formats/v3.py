"""Version 3, as docs/formats.md gives it: version 2 with the changes below."""

from dataclasses import dataclass, replace
from typing import Any

from arena.audit.formats import v1, v2
from arena.audit.formats.version import Usage
from arena.audit.shapes import ListOf, OrNull, count, fits, one_of

REFERENCE_BYTES = 512
RULES = ("other_calls", "calls_as_text")
ERROR_CLASSES = (*v1.ERROR_CLASSES, "token_limit")


@dataclass(frozen=True, slots=True)
class Price:
    prompt: int
    cached: int
    completion: int
    margin_bps: int
    cache_write: int

    def cost_micro_usd(self, usage: Usage) -> int:
        plain = usage.prompt_tokens - usage.cached_tokens - usage.cache_write_tokens
        for_cache = usage.cached_tokens * self.cached + usage.cache_write_tokens * self.cache_write
        raw = plain * self.prompt + for_cache + usage.completion_tokens * self.completion
        return -(-raw * (10_000 + self.margin_bps) // 10**10)

    def held_micro_usd(self, bound: Usage) -> int:
        return replace(self, prompt=max(self.prompt, self.cached, self.cache_write)).cost_micro_usd(bound)


def _task(task: Any) -> bool:
    if type(task) is not dict:
        return False
    rules = [key for key in RULES if key in task]
    keys = list(task)
    first, last = keys[: len(keys) - len(rules)], keys[len(keys) - len(rules) :]
    are_stated = last == rules and all(task[key] is True for key in rules)
    return are_stated and fits({key: task[key] for key in first}, v2.TASKS.item)


_THIS = {"v": one_of(3)}
_PRICE = v1.CONTRACT["price"] | {"cache_write": count}
_ENTRIES = {kind: shape | _THIS for kind, shape in v2.VERSION.entries.items()}
_ENTRIES["run.closed"]["error_class"] = OrNull(one_of(*ERROR_CLASSES))
RECEIPT = v1.RECEIPT | _THIS | {"price": _PRICE, "cache_write_tokens": count, "reasoning_tokens": count}

VERSION = replace(
    v2.VERSION,
    tasks=ListOf(_task, 1, v1.MAX_TASKS),
    policy=v2.POLICY | _THIS,
    contract=v2.CONTRACT | _THIS | {"price": _PRICE, "judge_price": OrNull(_PRICE)},
    entries=_ENTRIES,
    receipt=RECEIPT,
    receipt_version=3,
    price=Price,
    judged_kinds={"rubric": 0, "reference": REFERENCE_BYTES},
    judge_sees_system=True,
    judges_empty=False,
)
