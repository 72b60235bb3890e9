"""Reads a chat request. Whatever a hold could not bound is refused."""

import json
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NotRequired

from typing_extensions import TypedDict

from catalogue.parameters import FLAG, FORWARDED, OBJECT, TEXT, UNSTATED, Rule, has_type, is_list_of
from catalogue.pricing import TEMPLATE_TOKENS
from catalogue.quirks import takes_a_temperature
from catalogue.targets import Target, served_target
from catalogue.upstream.messages import ChatRequest
from sable.api.json_types import Keywords, Late
from sable.errors import InvalidInput
from sable.limits import MAX_COMPLETION_TOKENS

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")


class ChatMessage(TypedDict):
    role: Annotated[str, Keywords(enum=list(_ROLES))]
    content: NotRequired[str | list[dict[str, Any]] | None]


_LIMIT = Rule(
    lambda v: type(v) is int and 1 <= v <= MAX_COMPLETION_TOKENS,
    f"a whole number from 1 to {MAX_COMPLETION_TOKENS}",
    Annotated[int, Keywords(minimum=1, maximum=MAX_COMPLETION_TOKENS)],
)
_RULES: dict[str, Rule] = FORWARDED | {
    "model": TEXT,
    "messages": Rule(
        lambda v: bool(v) and is_list_of(v, OBJECT.accepts),
        "a list of at least one message",
        Annotated[list[ChatMessage], Keywords(minItems=1)],
    ),
    "max_tokens": _LIMIT,
    "max_completion_tokens": _LIMIT,
    "stream": FLAG,
    "stream_options": OBJECT,
    "metadata": OBJECT,  # it labels stored completions, and there are none
    "n": Rule(lambda v: type(v) is int and v == 1, "1, since a hold covers one answer", Literal[1]),
    "store": Rule(lambda v: v is False, "false, since no output is stored", Literal[False]),
    "modalities": Rule(lambda v: v == ["text"], 'only ["text"]', list[Literal["text"]]),
    "service_tier": Rule(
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
    stream: bool
    include_usage: bool


def read_chat_body(given: dict[str, Any], body_bytes: int) -> ChatBody:
    body = {name: value for name, value in given.items() if value is not None}
    _check_parameters(body)
    for index, message in enumerate(body["messages"]):
        _check_message(message, f"messages[{index}]")
    target = served_target(body["model"])
    limits = [body[name] for name in ("max_tokens", "max_completion_tokens") if name in body]
    options = {name: value for name, value in body.items() if name in FORWARDED}
    if target.temperature and target.temperature != UNSTATED and takes_a_temperature(target, options):
        options.setdefault("temperature", json.loads(target.temperature))
    if body.get("stream"):
        options["stream_options"] = {"include_usage": True}  # for the meter, whatever the client asked
    request = ChatRequest(body["messages"], min(limits, default=_default_limit(target, body_bytes)), options)
    return ChatBody(
        target=target,
        request=request,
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
    is_text = isinstance(content, str) or is_list_of(
        content, lambda part: has_type(part, "text") and isinstance(part.get("text"), str)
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
        return target.max_tokens
    room = max(target.context_tokens - body_bytes - TEMPLATE_TOKENS, target.context_tokens // 4, 1)
    return min(target.max_tokens, room)
