"""Reads a chat request. Whatever a hold could not bound is refused."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple, NotRequired

from typing_extensions import TypedDict

from catalogue.pricing import TEMPLATE_TOKENS
from catalogue.targets import Target, served_target
from catalogue.upstream.messages import ChatRequest, text_of
from sable.errors import InvalidInput
from sable.json_types import Keywords, Late
from sable.limits import MAX_COMPLETION_TOKENS

DEFAULT_MAX_TOKENS = 4096
_ROLES = ("system", "developer", "user", "assistant", "tool", "function")


class _Rule(NamedTuple):
    accepts: Callable[[Any], bool]
    expected: str
    json_type: Any  # for the API's schema


class ChatMessage(TypedDict):
    role: Annotated[str, Keywords(enum=list(_ROLES))]
    content: NotRequired[str | list[dict[str, Any]] | None]


def _between(lowest: int, highest: int) -> _Rule:
    return _Rule(
        lambda v: type(v) in (int, float) and lowest <= v <= highest,
        f"a number from {lowest} to {highest}",
        Annotated[float, Keywords(minimum=lowest, maximum=highest)],
    )


def _is_list_of(value: Any, check: Callable[[Any], bool]) -> bool:
    return isinstance(value, list) and all(map(check, value))


def _has_type(value: Any, kind: str) -> bool:
    return isinstance(value, dict) and value.get("type") == kind


_TEXT = _Rule(lambda v: isinstance(v, str), "a string", str)
_FLAG = _Rule(lambda v: isinstance(v, bool), "true or false", bool)
_WHOLE = _Rule(lambda v: type(v) is int, "a whole number", int)
_OBJECT = _Rule(lambda v: isinstance(v, dict), "an object", dict)
_LIMIT = _Rule(
    lambda v: type(v) is int and 1 <= v <= MAX_COMPLETION_TOKENS,
    f"a whole number from 1 to {MAX_COMPLETION_TOKENS}",
    Annotated[int, Keywords(minimum=1, maximum=MAX_COMPLETION_TOKENS)],
)
# A list of what is allowed, because engines have extras (best_of, web search, service tiers, other models)
# that cost more than the catalogue's price.
_FORWARDED: dict[str, _Rule] = {
    "temperature": _between(0, 2),
    "top_p": _between(0, 1),
    "top_k": _WHOLE,
    "min_p": _between(0, 1),
    "presence_penalty": _between(-2, 2),
    "frequency_penalty": _between(-2, 2),
    "repetition_penalty": _between(0, 10),
    "stop": _Rule(
        lambda v: isinstance(v, str) or _is_list_of(v, _TEXT.accepts),
        "a string or a list of strings",
        str | list[str],
    ),
    "seed": _WHOLE,
    "logit_bias": _OBJECT,
    "logprobs": _FLAG,
    "top_logprobs": _WHOLE,
    "tools": _Rule(
        lambda v: _is_list_of(v, lambda tool: _has_type(tool, "function")),
        "a list of function tools",
        list[dict[str, Any]],
    ),
    "tool_choice": _Rule(lambda v: isinstance(v, str | dict), "a string or an object", str | dict),
    "parallel_tool_calls": _FLAG,
    "response_format": _OBJECT,
    "reasoning_effort": _TEXT,
    "verbosity": _TEXT,
    "user": _TEXT,
    "safety_identifier": _TEXT,
    "prompt_cache_key": _TEXT,
}
_RULES: dict[str, _Rule] = _FORWARDED | {
    "model": _TEXT,
    "messages": _Rule(
        lambda v: bool(v) and _is_list_of(v, _OBJECT.accepts),
        "a list of at least one message",
        Annotated[list[ChatMessage], Keywords(minItems=1)],
    ),
    "max_tokens": _LIMIT,
    "max_completion_tokens": _LIMIT,
    "stream": _FLAG,
    "stream_options": _OBJECT,
    "metadata": _OBJECT,  # it labels stored completions, and there are none
    "n": _Rule(lambda v: type(v) is int and v == 1, "1, since a hold covers one answer", Literal[1]),
    "store": _Rule(lambda v: v is False, "false, since no output is stored", Literal[False]),
    "modalities": _Rule(lambda v: v == ["text"], 'only ["text"]', list[Literal["text"]]),
    "service_tier": _Rule(
        lambda v: v in ("auto", "default"),
        "auto or default, since prices are the catalogue's",
        Literal["auto", "default"],
    ),
}
_REQUIRED = ("model", "messages")


def _parameters_type() -> Any:
    fields = {name: _RULES[name].json_type for name in _REQUIRED}
    optional: Any = NotRequired
    fields |= {
        name: optional[rule.json_type | None] for name, rule in _RULES.items() if name not in _REQUIRED
    }
    typed_dict: Any = TypedDict
    parameters = typed_dict("ChatRequest", fields)
    parameters.__pydantic_config__ = {"extra": "forbid"}
    return parameters


ChatParameters = Annotated[dict[str, Any], Late(_parameters_type)]


@dataclass(frozen=True, slots=True)
class ChatBody:
    target: Target
    request: ChatRequest
    texts: tuple[str, ...] = field(repr=False)
    stream: bool
    include_usage: bool


def read_chat_body(given: dict[str, Any], body_bytes: int) -> ChatBody:
    body = {name: value for name, value in given.items() if value is not None}
    _check_parameters(body)
    for index, message in enumerate(body["messages"]):
        _check_message(message, f"messages[{index}]")
    target = served_target(body["model"])
    limits = [body[name] for name in ("max_tokens", "max_completion_tokens") if name in body]
    options = {name: value for name, value in body.items() if name in _FORWARDED}
    if body.get("stream"):
        options["stream_options"] = {"include_usage": True}  # for the meter, whatever the client asked
    return ChatBody(
        target=target,
        request=ChatRequest(
            body["messages"], min(limits, default=_default_limit(target, body_bytes)), options
        ),
        texts=_texts(body),
        stream=body.get("stream", False),
        include_usage=bool(body.get("stream_options", {}).get("include_usage")),
    )


def _check_parameters(body: dict[str, Any]) -> None:
    for name in _REQUIRED:
        if name not in body:
            raise InvalidInput.at(name, "is required")
    for name, value in body.items():
        if name not in _RULES:
            raise InvalidInput.at(name[:100], f"is not supported. The parameters are: {', '.join(_RULES)}")
        if not _RULES[name].accepts(value):
            raise InvalidInput.at(name, f"must be {_RULES[name].expected}")


def _check_message(message: dict[str, Any], place: str) -> None:
    if message.get("role") not in _ROLES:
        raise InvalidInput.at(f"{place}.role", f"must be one of {', '.join(_ROLES)}")
    content = message.get("content")
    is_text = isinstance(content, str) or _is_list_of(
        content, lambda part: _has_type(part, "text") and isinstance(part.get("text"), str)
    )
    if (
        message.get("audio")
        or message.get("images")
        or not (is_text or (content is None and message["role"] == "assistant"))
    ):
        raise InvalidInput.at(f"{place}.content", "must be text, since a hold cannot bound anything else")


def _default_limit(target: Target, body_bytes: int) -> int:
    """A model with a small context would refuse the usual default outright."""
    if target.context_tokens is None:
        return DEFAULT_MAX_TOKENS
    room = max(target.context_tokens - body_bytes - TEMPLATE_TOKENS, target.context_tokens // 4, 1)
    return min(DEFAULT_MAX_TOKENS, room)


def _texts(body: dict[str, Any]) -> tuple[str, ...]:
    """All that the model will read, so that no field is a way around a guardrail."""
    messages = body["messages"]
    beside_content = [v for message in messages for k, v in message.items() if k not in ("role", "content")]
    return (
        *map(text_of, messages),
        *_strings([beside_content, body.get("tools"), body.get("response_format")]),
    )


def _strings(node: Any) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list):
        for item in [*node, *node.values()] if isinstance(node, dict) else node:
            yield from _strings(item)
