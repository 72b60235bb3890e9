"""Version 3, as docs/formats.md gives it: version 2 with the changes below."""

from dataclasses import dataclass, fields, replace
from typing import Any

from arena.audit.formats import v1, v2
from arena.audit.formats.version import Usage
from arena.audit.shapes import Document, ListOf, OrNull, count, fits, one_of, whole

REFERENCE_BYTES = 512
RULES = ("other_calls", "calls_as_text")
ERROR_CLASSES = (*v1.ERROR_CLASSES, "token_limit")
UNSTATED = "default"  # as a policy's temperature
PLAIN_CALL = {"api": "chat", "extra_body": None}
# Where an extra body may have a plain value. None of these changes a price, the messages or what is stored.
_PATHS = """
top_p top_k min_p presence_penalty frequency_penalty repetition_penalty repeat_penalty seed
enable_thinking reasoning_format output_config/effort thinking/type thinking/budget_tokens thinking/display
reasoning/effort reasoning/enabled reasoning/exclude reasoning/max_tokens reasoning/summary
chat_template_kwargs/enable_thinking chat_template_kwargs/thinking chat_template_kwargs/reasoning_effort
extra_body/google/thinking_config/thinking_level extra_body/google/thinking_config/thinking_budget
extra_body/google/thinking_config/include_thoughts
"""
EXTRA_BODY_PATHS = frozenset(_PATHS.split())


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


def _extra_body(source: Any) -> bool:
    return fits(source, _SETTINGS["parameters"]) and _is_allowed(v2.carried(source))


def _is_allowed(value: Any, path: str = "") -> bool:
    if path == "enable_thinking/":  # no token limit, and so no hold, bounds the thinking that it turns on
        return value is False
    if type(value) is not dict:
        return type(value) is not list and path.removesuffix("/") in EXTRA_BODY_PATHS
    is_known = any(known.startswith(path) for known in EXTRA_BODY_PATHS)
    return is_known and all(
        "/" not in key and _is_allowed(part, f"{path}{key}/") for key, part in value.items()
    )


def restated(before: Document, after: Document) -> Document:
    """A policy of version 2 with the keys that `after` adds. Only a temperature may be null instead."""

    def added(old: Document | None, new: Document | None, **values: Any) -> Document | None:
        if new and new["temperature"] is None:
            values["temperature"] = None
        return old and old | values | PLAIN_CALL

    judge, rules = before["judge"], before["challenge"]
    sent = {name: before["settings"][name] for name in ("max_tokens", "temperature")}
    pin = rules and added(rules["pinned_route"], (after["challenge"] or {}).get("pinned_route"), **sent)
    llm = added(judge["llm"], after["judge"]["llm"], temperature="0")
    return before | {
        "v": 3,
        "judge": judge | {"llm": llm},
        "challenge": rules and rules | {"pinned_route": pin},
    }


_SECOND: dict[str, Any] = v2.POLICY
_SETTINGS, _CHALLENGE = _SECOND["settings"], _SECOND["challenge"].shape
_TEMPERATURE = _SETTINGS["temperature"]
_STATED = {
    "max_tokens": OrNull(whole(1)),
    "temperature": lambda value: value == UNSTATED or fits(value, _TEMPERATURE),
}
_CALL = {"api": one_of("chat", "responses", "messages"), "extra_body": _extra_body}
_LLM = _SECOND["judge"]["llm"].shape | {"temperature": _TEMPERATURE} | _CALL
_PIN = _CHALLENGE["pinned_route"].shape | {"max_tokens": whole(1), "temperature": _TEMPERATURE} | _CALL
_JUDGE = {"judge": _SECOND["judge"] | {"llm": OrNull(_LLM)}}
_TERMS = {"settings": _SETTINGS | _STATED, "challenge": OrNull(_CHALLENGE | {"pinned_route": OrNull(_PIN)})}
_THIS = {"v": one_of(3)}
_PRICE = {field.name: count for field in fields(Price)}
_ENTRIES = {kind: shape | _THIS for kind, shape in v2.VERSION.entries.items()}
_ENTRIES["run.closed"]["error_class"] = OrNull(one_of(*ERROR_CLASSES))
RECEIPT: dict[str, Any] = (
    v1.RECEIPT | _THIS | {"price": _PRICE, "cache_write_tokens": count, "reasoning_tokens": count}
)
RECEIPT["task"] = RECEIPT["task"] | {"points_ppb": OrNull(count)}

VERSION = replace(
    v2.VERSION,
    tasks=ListOf(_task, 1, v1.MAX_TASKS),
    policy=v2.POLICY | _THIS | _JUDGE | _TERMS,
    contract=v2.CONTRACT | _THIS | _JUDGE | {"price": _PRICE, "judge_price": OrNull(_PRICE)} | _CALL,
    entries=_ENTRIES,
    receipt=RECEIPT,
    receipt_version=3,
    price=Price,
    judged_kinds={"rubric": 0, "reference": REFERENCE_BYTES},
    judge_sees_system=True,
    judges_empty=False,
)
