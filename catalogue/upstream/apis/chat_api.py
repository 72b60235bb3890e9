"""Chat completions, with what some providers want said in their own way."""

from collections.abc import Mapping
from typing import Any

from catalogue import quirks
from catalogue.targets import Endpoint
from catalogue.upstream.messages import ChatRequest
from sable.canonical import sha256_hex

PATH = "/chat/completions"
# Google's word for a call that its model did not make, and so did not sign.
_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}


def body(endpoint: Endpoint, request: ChatRequest) -> dict[str, Any]:
    dialect, options = quirks.dialect_of(endpoint), dict(request.options)
    if dialect == "openai":
        options["store"] = False
    if dialect == "mistral" and "seed" in options:
        options["random_seed"] = options.pop("seed")
    return {"messages": [_turn(turn, dialect, "tools" in options) for turn in request.messages], **options}


def as_chat(reply: Any) -> Any:
    return reply


def _turn(turn: Mapping[str, Any], dialect: str | None, has_tools: bool) -> Mapping[str, Any]:
    """Gives a written-in turn what the provider expects of its own. What is there already stays."""
    calls = turn.get("tool_calls")
    if dialect == "deepseek" and turn["role"] == "assistant" and (calls or has_tools):
        return {**turn, "reasoning_content": turn.get("reasoning_content") or " "}
    if dialect == "google" and calls and not any("extra_content" in call for call in calls):
        return {**turn, "tool_calls": [_UNSIGNED | call for call in calls]}
    if dialect == "mistral" and calls:
        return {**turn, "tool_calls": [call | {"id": _nine_characters(call["id"])} for call in calls]}
    if dialect == "mistral" and "tool_call_id" in turn:
        return {**turn, "tool_call_id": _nine_characters(turn["tool_call_id"])}
    return turn


def _nine_characters(call_id: str) -> str:
    return call_id if len(call_id) == 9 and call_id.isalnum() else sha256_hex(call_id)[:9]
