"""What the scorer is given of one reply. Its text is kept out of reprs, and so out of logs."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from typing_extensions import TypedDict

from catalogue.upstream.messages import Completion, strings_in
from evals.scoring.reasoning import answer_of
from sable.canonical import compact_json

CUT_SHORT = ("length", "content_filter")  # finish reasons of a reply that is not whole
BOX_TOKENS = ("<|begin_of_box|>", "<|end_of_box|>")  # GLM puts them around its final answer
_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "thinking")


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
class Question:
    """As much of a task, beside its assertions, as a verdict can turn on."""

    prompt: str = field(default="", repr=False)
    tools: Mapping[str, Any] = field(default_factory=dict, repr=False)  # each one's schema, by its name
    other_calls: bool = False
    calls_as_text: bool = False


@dataclass(frozen=True)
class Answer:
    text: str = field(repr=False)
    tool_calls: tuple[ToolCall, ...] = ()
    finish_reason: str = "stop"
    latency_ms: int = 0
    cost_micro_usd: int = 0
    aside: str = field(default="", repr=False)  # what the model wrote that is no answer, such as a refusal
    with_boxes: str | None = field(default=None, repr=False)  # the text with its box tokens, if it had any
    question: Question = field(default_factory=Question)
    context: Sequence[str] | None = field(default=None, repr=False)  # what an application retrieved for it
    # From a promptfoo config: what each assertion's own transform made of it, and what its code is given.
    views: Mapping[int, str] = field(default_factory=dict, repr=False)
    response: Mapping[str, Any] | None = field(default=None, repr=False)

    def saying(self, text: str) -> "Answer":
        question = replace(self.question, calls_as_text=False)
        return replace(self, text=text, tool_calls=(), aside="", with_boxes=None, question=question)

    def seen_by(self, index: int) -> "Answer":
        return self.saying(self.views[index]) if index in self.views else self

    @property
    def itself(self) -> "Answer":
        return self

    @property
    def is_cut(self) -> bool:
        return self.finish_reason in CUT_SHORT

    @property
    def is_empty(self) -> bool:
        return not self.tool_calls and (not self.text or self.text.isspace())

    @cached_property
    def shown(self) -> str:
        """What a check of the text sees. With `calls_as_text`, calls make it JSON, as in promptfoo."""
        if not (self.tool_calls and self.question.calls_as_text):
            return self.text
        calls = [{"id": "call", "type": "function", "function": call.document()} for call in self.tool_calls]
        message = {"role": "assistant", "content": self.text, "tool_calls": calls}
        return compact_json(message if self.text else calls)

    @cached_property
    def written(self) -> tuple[str, ...]:
        """What a negative check sees: the text alone, so that ^ and $ are its ends, and then all of it."""
        rest = [self.aside] if self.aside else []
        for call in self.tool_calls:
            rest += [call.name, call.arguments]
            with suppress(ValueError, RecursionError):  # an escape such as \u00e9 must hide nothing
                rest += strings_in(json.loads(call.arguments, strict=False, parse_int=str))
        whole = (
            "\n".join([self.text, *rest]).encode(errors="replace").decode()
        )  # an escape can be half a pair
        return (self.shown, whole) if rest else (self.shown,)


def answer_in(reply: Completion, *, trim: bool) -> Answer:
    message = reply.choice.get("message", {})
    text = answer_of(reply.text, trim=False)
    if any(message.get(name) is not None for name in _REASONING_FIELDS):
        text = text.lstrip("\r\n")  # the engine took out the reasoning, and left the lines after it
    bare = text.replace(BOX_TOKENS[0], "").replace(BOX_TOKENS[1], "")
    refusal = message.get("refusal")
    return Answer(
        bare.strip() if trim else bare,
        tool_calls_in(message),
        reply.finish_reason,
        aside=refusal if isinstance(refusal, str) else "",
        with_boxes=None if bare == text else text,
        context=reply.context,
    )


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
