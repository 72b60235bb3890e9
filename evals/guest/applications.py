"""What is tested in a model's place. Each is an engine behind the one chat path."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

from catalogue.pricing import Usage
from catalogue.upstream.messages import ChatRequest, Completion, Deadline, tool_call
from catalogue.upstream.transport import MAX_REPLY_BYTES
from evals.content import SuiteDraft, Task
from evals.guest.channel import queued_s
from evals.guest.functions import CodeFailed, Function, described
from evals.guest.guests import Guests
from evals.guest.values import vars_of, whole_text
from evals.scoring.kinds import KINDS
from evals.suitefiles.shapes import FIELDS
from sable.canonical import compact_json
from sable.errors import InvalidInput
from sable.guest.calling import OPAQUE
from sable.limits import MAX_AMOUNT_MICRO_USD, MIB
from sable.money import MICRO
from sable.reading.faults import label

RECORDED = "recorded"
_MOST_CONTEXT_CHARS = 1_000_000
# A key that was surely meant as one of `FIELDS`. Leaving it unread could change a verdict.
_NEARLY_A_FIELD = re.compile(
    r"(?i)(?P<context>(?:retriev\w+)?_?contexts?)|(?P<tool_calls>tool_?calls?|tools_?called)|(?P<cost_usd>cost)"
)
_WANTED = f"A target returns text, or a mapping with {FIELDS[0]} and any of {', '.join(FIELDS[1:])}."


class Application:
    """A subclass gives `reply_to`. Its name stands where a model's would, and is stored."""

    engine = "target"
    is_free = False
    concurrency: int | None = None  # unless a flag gives one
    context_advice = "Return it beside the output."
    takes_turns = True  # it is given more of a case than its last input

    def __init__(self, name: str) -> None:
        self.name = name
        self.states_costs = True  # every answer so far has said what it cost

    @property
    def identity(self) -> dict[str, object]:
        """What must be the same in a run that resumes one of its runs."""
        return {"model": self.name}

    def check(self, asked: SuiteDraft) -> None:
        """Refuses cases that it could not answer. It runs no code and calls no address."""

    def load(self) -> None:
        """Before anything is spent."""

    def reply_to(self, request: ChatRequest, task: Task, deadline: Deadline) -> Any:
        """Text, or a mapping with any of `FIELDS`. Raises UpstreamError."""
        raise NotImplementedError

    def answer(self, request: ChatRequest, deadline: Deadline) -> Completion:
        task: Task = request.task or Task(str(request.messages[-1]["content"]), ())  # a judge's call has none
        queued_s.set(0)
        reply = self.reply_to(request, task, deadline)
        try:
            completion = _completion_of(reply)
        except ValueError as error:
            keys = (
                f"Its keys: {', '.join(map(label, list(reply)[:20]))}"
                if described(reply) == "a mapping"
                else ""
            )
            raise CodeFailed(f"{self.name} returned {error}. {_WANTED}", keys) from None
        if task.needs_context and completion.context is None and task.context is None:
            raise CodeFailed(f"{self.name} returned no context, and the case has none. {self.context_advice}")
        if task.needs_context and sum(map(len, completion.context or ())) > _MOST_CONTEXT_CHARS:
            raise CodeFailed(
                f"{self.name} returned over {_MOST_CONTEXT_CHARS:,} characters of context to judge."
            )
        if completion.cost_micro_usd is None and not self.is_free:
            self.states_costs = False
            if any(item.type == "max_cost_usd" for item in task.assertions):
                raise CodeFailed(f"{self.name} returned no cost_usd, which max_cost_usd needs.")
        return replace(completion, queued_ms=round(1000 * queued_s.get()))


class Recorded(Application):
    """The answers that the cases hold already."""

    engine, is_free = RECORDED, True

    def check(self, asked: SuiteDraft) -> None:
        for index, task in enumerate(asked.tasks):
            if task.output is None:
                cause = "has no output, though others do; give it one, or name a --model or a --target"
                raise InvalidInput.at(f"case {index + 1}", cause)
            for item in (item for item in task.assertions if KINDS[item.type].is_private):
                cause = f"{item.type} cannot be checked, since a recorded output has no latency or cost"
                raise InvalidInput.at(f"case {index + 1}", cause)
        check_contexts(asked.tasks)

    def reply_to(self, request: ChatRequest, task: Task, deadline: Deadline) -> Any:
        return task.output


class FunctionTarget(Application):
    def __init__(self, function: Function, guests: Guests) -> None:
        super().__init__(function.title)
        self._function, self._guests = function, guests

    @property
    def identity(self) -> dict[str, object]:
        return {"model": self.name, "target's code": self._guests.load(self._function).digest}

    def load(self) -> None:
        self._parameters = self._guests.load(self._function).parameters
        self.takes_turns = "messages" in self._parameters

    def reply_to(self, request: ChatRequest, task: Task, deadline: Deadline) -> Any:
        optional = {"messages": request.messages, "vars": vars_of(task) if "vars" in self._parameters else {}}
        return self._guests.call(
            self._function, task.prompt, names=["input"], optional=optional, deadline=deadline
        )


def check_contexts(tasks: Iterable[Task]) -> None:
    """For whatever cannot return a context of its own."""
    for index, task in enumerate(tasks):
        if task.needs_context and task.context is None:
            cause = "is to be grounded, and has no context; give it one, or name a --target that returns one"
            raise InvalidInput.at(f"case {index + 1}", cause)


def misnamed_in(reply: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each key that is nearly one of `FIELDS`, and that field."""
    for key in reply:
        if key not in FIELDS and (found := _NEARLY_A_FIELD.fullmatch(key)):
            yield key, found.lastgroup or ""


def _completion_of(reply: Any) -> Completion:
    """Raises ValueError with what was returned, in words that hold none of it."""
    fields = {"output": reply} if isinstance(reply, str) else reply
    if not isinstance(fields, dict) or OPAQUE in fields:
        raise ValueError(described(reply))
    if fields.get("error"):
        raise CodeFailed("The target returned an error.", whole_text(str(fields["error"])))
    for key, meant in misnamed_in(fields):
        if meant not in fields:
            raise ValueError(f"the key {key}, in place of {meant}")
    calls, output = list(_calls(fields.get("tool_calls"))), fields.get("output")
    if not (isinstance(output, str) or (output is None and calls)):
        raise ValueError(f"{described(output)} as its output")
    if len(text := whole_text(output or "")) > MAX_REPLY_BYTES:
        raise ValueError(f"more than {MAX_REPLY_BYTES // MIB} MiB")
    message = {"role": "assistant", "content": text} | ({"tool_calls": calls} if calls else {})
    return Completion(
        text,
        Usage(0, 0),
        "tool_calls" if calls else "stop",
        served_model="",
        choice={"message": message, "logprobs": None},
        context=_passages(fields.get("context")),
        cost_micro_usd=_micro_usd(fields.get("cost_usd")),
    )


def _calls(given: Any) -> Iterator[dict[str, Any]]:
    """As Sable, OpenAI, LangChain or Anthropic write one."""
    if not isinstance(given, list | None):
        raise ValueError(f"{described(given)} as its tool_calls")
    for number, call in enumerate(given or ()):
        function = call.get("function") or call if isinstance(call, dict) else None
        if not (isinstance(function, dict) and isinstance(function.get("name"), str)):
            raise ValueError("a tool call that is not written {name, arguments}")
        arguments: Any = next(
            (function[key] for key in ("arguments", "args", "input") if function.get(key)), {}
        )
        yield tool_call(f"call_{number}", whole_text(function["name"]), as_text(arguments))


def _passages(given: Any) -> Sequence[str] | None:
    """A passage may be a document with fields, which the judge reads as JSON."""
    if given is None:
        return None
    passages = given if isinstance(given, list) else [given]
    for passage in passages:
        if not isinstance(passage, str | dict):
            raise ValueError(
                f"{described(passage)} as a passage of its context, where each is text or a mapping"
            )
    return list(map(as_text, passages))


def _micro_usd(dollars: Any) -> int | None:
    if dollars is None:
        return None
    if type(dollars) not in (int, float) or not 0 <= dollars <= MAX_AMOUNT_MICRO_USD / MICRO:
        raise ValueError("a cost_usd that is no number of dollars")
    return math.ceil(Decimal(f"{dollars:.12f}") * MICRO)  # 0.1 + 0.2 is 30 cents


def as_text(value: str | Mapping[str, Any] | Any) -> str:
    try:
        text = value if isinstance(value, str) else compact_json(value)
    except ValueError:
        raise ValueError("a number that JSON cannot hold") from None
    if not isinstance(value, str) and (lost := re.search(rf'"{OPAQUE}":"(\w{{0,100}})', text)):
        raise ValueError(f"an object of type {lost[1]}, which JSON cannot hold")
    return whole_text(text)
