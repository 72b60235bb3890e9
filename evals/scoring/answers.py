"""What the scorer is given of one reply. Its text is kept out of reprs, and so out of logs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from typing_extensions import TypedDict

from sable.canonical import compact_json


class ToolCallDocument(TypedDict):
    name: str
    arguments: str


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str = field(repr=False)
    arguments: str = field(repr=False)  # as the model wrote them, which need not be JSON

    def document(self) -> ToolCallDocument:
        return {"name": self.name, "arguments": self.arguments}


@dataclass(frozen=True, slots=True)
class Answer:
    text: str = field(repr=False)
    tool_calls: tuple[ToolCall, ...] = ()
    finish_reason: str = "stop"
    latency_ms: int = 0
    cost_micro_usd: int = 0


def tool_calls_in(message: Mapping[str, Any]) -> tuple[ToolCall, ...]:
    """A call of the wrong shape is still a call, which fails its task and not the run."""
    functions = [call.get("function") for call in message.get("tool_calls") or ()]
    if not functions and message.get("function_call"):
        functions = [message["function_call"]]
    return tuple(_call(function if isinstance(function, dict) else {}) for function in functions)


def _call(function: Mapping[str, Any]) -> ToolCall:
    name, arguments = function.get("name"), function.get("arguments")
    if arguments in (None, ""):  # as some engines call a tool that takes none
        arguments = {}
    written = arguments if isinstance(arguments, str) else compact_json(arguments)
    return ToolCall(name if isinstance(name, str) else "", written)
