"""Version 1, as docs/formats.md gives it. It is released, so nothing here may change.

Its limits, error classes and arithmetic are deliberate copies of the product's: those may change, and the
verdict on a past run must not.
"""

import math
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from arena.audit.formats.version import Usage, Version, identifier, moment, sha256, slug, time_text
from arena.audit.shapes import ListOf, OrNull, count, flag, matching, one_of, text, whole

MAX_TASKS = 20_000
MAX_ASSERTIONS = 50
JUDGE_TRIES = 2
RUN_LIFETIME = timedelta(hours=24)
TEMPLATE_TOKENS = 64
ERROR_CLASSES = (
    "upstream_unavailable",
    "upstream_rejected",
    "upstream_auth",
    "upstream_quota",
    "insufficient_credit",
    "cap_exceeded",
    "guardrail_block",
    "context_exceeded",
    "judge_error",
    "cancelled",
    "abandoned",
)


def _assertion_value(value: Any) -> bool:
    return text(value) or count(value) or (type(value) is list and all(map(text, value)))


def _heading(kind: str) -> dict[str, Any]:
    return {"type": one_of(kind), "v": one_of(1)}


_PRICE = {"prompt": count, "cached": count, "completion": count, "margin_bps": count}
_PAYER = one_of("credits", "house", "sponsor", "runner_key")
_ROUTE = {"engine": text, "upstream_model": text}
_SETTINGS = {
    "max_tokens": whole(1),
    "temperature": OrNull(matching(r"(0|[1-9][0-9]*)(\.[0-9]*[1-9])?")),
    "trim": flag,
    "system_sha256": OrNull(sha256),
    "system_bytes": count,
}
_LLM = {"model": text, **_ROUTE, "max_tokens": whole(1), "template_sha256": sha256, "template_bytes": count}
_JUDGE = {"scorer": text, "llm": OrNull(_LLM)}
_CHALLENGE = {
    "mode": one_of("open", "allowlist", "pinned"),
    "models": ListOf(text),
    "payer": one_of("either", "runner_key", "sponsored"),
    "max_skill_bytes": count,
    "pinned_route": OrNull(_ROUTE),
}

TASKS = ListOf(
    {"prompt": text, "assertions": ListOf({"type": text, "value": _assertion_value}, 1, MAX_ASSERTIONS)},
    1,
    MAX_TASKS,
)
POLICY = _heading("sable.policy") | {
    "suite": slug,
    "policy_version": whole(1),
    "tasks_sha256": sha256,
    "total": whole(1, MAX_TASKS),
    "settings": _SETTINGS,
    "judge": _JUDGE,
    "challenge": OrNull(_CHALLENGE),
}
CONTRACT = _heading("sable.contract") | {
    "suite": slug,
    "policy_version": whole(1),
    "policy_sha256": sha256,
    "model": text,
    **_ROUTE,
    "payer": _PAYER,
    "runner": OrNull(identifier),
    "settings": _SETTINGS,
    "judge": _JUDGE,
    "price": _PRICE,
    "judge_price": OrNull(_PRICE),
    "ceiling_micro_usd": count,
    "judge_ceiling_micro_usd": count,
}
# The receipt of a public run. Those of ordinary chat, which no audit reads, have a null `chain` and `task`.
RECEIPT = _heading("sable.receipt") | {
    "key_id": text,
    "request_id": identifier,
    "issued_at": time_text,
    "model": text,
    "engine": text,
    "served_model": text,
    "finish_reason": text,
    "latency_ms": count,
    "prompt_tokens": count,
    "cached_tokens": count,
    "completion_tokens": count,
    "usage_estimated": flag,
    "price": _PRICE,
    "held_micro_usd": count,
    "cost_micro_usd": count,
    "payer": _PAYER,
    "chain": {"id": text, "seq": count, "prev": OrNull(text)},
    "task": {
        "run_id": text,
        "index": count,
        "role": one_of("answer", "judge"),
        "passed": OrNull(flag),
        "failed_assertions": OrNull(ListOf(count, 0, MAX_ASSERTIONS)),
        "contract_sha256": OrNull(text),
        "prompt_sha256": OrNull(text),
        "system_sha256": OrNull(text),
    },
}

_ENTRY_FIELDS: dict[str, dict[str, Any]] = {
    "key.added": {"key_id": matching("[0-9a-f]{16}"), "public_key": matching("[A-Za-z0-9_-]{43}")},
    "policy.published": {"policy": text},
    "run.opened": {"run_id": identifier, "run_chain_id": identifier, "deadline": moment, "contract": text},
    "run.closed": {
        "run_id": identifier,
        "status": one_of("completed", "failed"),
        "error_class": OrNull(one_of(*ERROR_CLASSES)),
        "passed": OrNull(count),
        "total": count,
        "cost_micro_usd": count,
        "receipt_count": whole(0, MAX_TASKS * (1 + JUDGE_TRIES)),
        "chain_head": OrNull(sha256),
    },
}
ENTRIES = {kind: _heading(kind) | {"at": moment} | fields for kind, fields in _ENTRY_FIELDS.items()}


@dataclass(frozen=True, slots=True)
class Price:
    prompt: int
    cached: int
    completion: int
    margin_bps: int

    def cost_micro_usd(self, usage: Usage) -> int:
        for_prompt = (
            usage.prompt_tokens - usage.cached_tokens
        ) * self.prompt + usage.cached_tokens * self.cached
        return -(
            -(for_prompt + usage.completion_tokens * self.completion) * (10_000 + self.margin_bps) // 10**10
        )

    held_micro_usd = cost_micro_usd


def answer_bound(system_bytes: int, prompt_bytes: int, max_tokens: int) -> Usage:
    return Usage(max(system_bytes + prompt_bytes + TEMPLATE_TOKENS, max_tokens), max_tokens)


def judge_bound(
    template_bytes: int, prompt_bytes: int, rubric_bytes: int, answer_max_tokens: int, judge_max_tokens: int
) -> Usage:
    text_bytes = template_bytes + prompt_bytes + rubric_bytes
    return Usage(text_bytes + 2 * answer_max_tokens + TEMPLATE_TOKENS, judge_max_tokens)


def score(passed: int, total: int) -> tuple[int, list[int]]:
    z = 1.96
    centre, spread = passed + z**2 / 2, z * math.sqrt(passed * (total - passed) / total + z**2 / 4)
    scale = 10_000 / (total + z**2)
    interval = [
        max(0, math.floor((centre - spread) * scale)),
        min(10_000, math.ceil((centre + spread) * scale)),
    ]
    return passed * 10_000 // total, interval


VERSION = Version(
    TASKS,
    POLICY,
    CONTRACT,
    ENTRIES,
    JUDGE_TRIES,
    RUN_LIFETIME,
    answer_bound,
    judge_bound,
    lambda passed, total, _samples: score(passed, total),
    RECEIPT,
    Price,
)
