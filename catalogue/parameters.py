"""The parameters of OpenAI's protocol that Sable passes on to an engine, from chat, suites and models."""

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, NamedTuple

from sable.api.json_types import Keywords

# Those that a catalogue may fix for a model. They choose how it works, and leave sampling to the suite.
MODELS_OWN = ("reasoning_effort", "verbosity")
# In place of a temperature that a suite or a model does not state. None means that none is sent.
UNSTATED = "default"


class Rule(NamedTuple):
    accepts: Callable[[Any], bool]
    expected: str
    json_type: Any  # for the API's schema


def _between(lowest: int, highest: int) -> Rule:
    return Rule(
        lambda v: type(v) in (int, float) and lowest <= v <= highest,
        f"a number from {lowest} to {highest}",
        Annotated[float, Keywords(minimum=lowest, maximum=highest)],
    )


def is_list_of(value: Any, check: Callable[[Any], bool]) -> bool:
    return isinstance(value, list) and all(map(check, value))


def has_type(value: Any, kind: str) -> bool:
    return isinstance(value, dict) and value.get("type") == kind


TEXT = Rule(lambda v: isinstance(v, str), "a string", str)
FLAG = Rule(lambda v: isinstance(v, bool), "true or false", bool)
_WHOLE = Rule(lambda v: type(v) is int, "a whole number", int)
OBJECT = Rule(lambda v: isinstance(v, dict), "an object", dict)
# A list of what is allowed, because engines have extras (best_of, web search, service tiers, other models)
# that cost more than the catalogue's price.
FORWARDED: dict[str, Rule] = {
    "temperature": _between(0, 2),
    "top_p": _between(0, 1),
    "top_k": _WHOLE,
    "min_p": _between(0, 1),
    "presence_penalty": _between(-2, 2),
    "frequency_penalty": _between(-2, 2),
    "repetition_penalty": _between(0, 10),
    "stop": Rule(
        lambda v: isinstance(v, str) or is_list_of(v, TEXT.accepts),
        "a string or a list of strings",
        str | list[str],
    ),
    "seed": _WHOLE,
    "logit_bias": OBJECT,
    "logprobs": FLAG,
    "top_logprobs": _WHOLE,
    "tools": Rule(
        lambda v: is_list_of(v, lambda tool: has_type(tool, "function")),
        "a list of function tools",
        list[dict[str, Any]],
    ),
    "tool_choice": Rule(lambda v: isinstance(v, str | dict), "a string or an object", str | dict),
    "parallel_tool_calls": FLAG,
    "response_format": OBJECT,
    "reasoning_effort": TEXT,
    "verbosity": TEXT,
    "user": TEXT,
    "safety_identifier": TEXT,
    "prompt_cache_key": TEXT,
}

_WORD = Rule(lambda v: isinstance(v, str) and bool(re.fullmatch("[A-Za-z_]{1,30}", v)), "a word", str)
_SAMPLING = ("top_p", "top_k", "min_p", "presence_penalty", "frequency_penalty", "repetition_penalty", "seed")
# What a model's `extra_body` may hold on a server: nothing that changes the price, the messages or what the
# provider stores. So it lacks, say, `reasoning.mode`, and a template's arguments that add text to a prompt.
EXTRA_BODY: dict[str, Any] = {
    **{name: FORWARDED[name] for name in _SAMPLING},
    "repeat_penalty": FORWARDED["repetition_penalty"],
    "chat_template_kwargs": {"enable_thinking": FLAG, "thinking": FLAG, "reasoning_effort": _WORD},
    "enable_thinking": Rule(lambda v: v is False, "false, since such thinking may pass max_tokens", bool),
    "thinking": {"type": _WORD, "budget_tokens": _WHOLE, "display": _WORD},
    "reasoning": {"effort": _WORD, "enabled": FLAG, "exclude": FLAG, "max_tokens": _WHOLE, "summary": _WORD},
    "reasoning_format": _WORD,
    "output_config": {"effort": _WORD},
    "extra_body": {
        "google": {
            "thinking_config": {"thinking_level": _WORD, "thinking_budget": _WHOLE, "include_thoughts": FLAG}
        }
    },
}


def check_extra_body(body: object, rules: Mapping[str, Any] = EXTRA_BODY, place: str = "") -> dict[str, Any]:
    """Takes plain JSON values, and returns them with sorted keys. Raises ValueError, which names the key."""
    if not isinstance(body, dict):
        raise ValueError(f"{place.rstrip('.')} must be a mapping".lstrip())
    checked = {}
    for name, value in sorted(body.items()):
        rule = rules.get(name)
        if rule is None:
            raise ValueError(
                f"{place + name[:100]!r} is not known to leave the cost, the messages and what the provider "
                f"stores as they are; the keys here are {', '.join(rules)}"
            )
        if isinstance(rule, Rule) and not rule.accepts(value):
            raise ValueError(f"{place}{name} must be {rule.expected}")
        checked[name] = value if isinstance(rule, Rule) else check_extra_body(value, rule, f"{place}{name}.")
    return checked
