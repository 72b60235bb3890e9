"""Checks the turns of a conversation, which are OpenAI's messages with text alone."""

from typing import Any

from sable.canonical import compact_json
from sable.reading.faults import Report, Trail, quoted
from sable.reading.fields import Fields, is_given, one_of, text
from sable.reading.json_values import json_value

ROLES = ("system", "developer", "user", "assistant", "tool")
MAX_TURNS = 1000
_TURN_KEYS = ("role", "content", "name", "tool_calls", "tool_call_id")


def check_turns(task: Fields) -> list[dict[str, Any]]:
    nodes, faults_before = task.items("messages"), task.report.count
    if len(nodes) > MAX_TURNS:
        task.refuse("messages", f"has {len(nodes):,} turns; the limit is {MAX_TURNS:,} a task")
        return []
    trails = [(*task.trail, "messages", index) for index in range(len(nodes))]
    turns = [_turn(task.report, trail, node) for trail, node in zip(trails, nodes, strict=True)]
    if task.report.count > faults_before:
        return []
    if isinstance(task.values["messages"], list | tuple) and not any(map(_says_something, turns)):
        task.refuse("messages", "the conversation is blank")
    answered = {turn.get("tool_call_id") for turn in turns if turn["role"] == "tool"}
    called = set()
    for trail, turn in zip(trails, turns, strict=True):
        ids = {call.get("id") for call in turn.get("tool_calls", ())}
        called |= ids - {None}
        if ids - answered:
            task.report.warn(trail, "has a call that no tool turn answers, which most providers refuse")
        if turn["role"] == "tool" and turn.get("tool_call_id") not in called:
            doubt = "has no tool_call_id that is the id of an earlier call, which most providers refuse"
            task.report.warn(trail, doubt)
    if turns and turns[-1]["role"] == "assistant" and "tool_calls" not in turns[-1]:
        task.report.warn(
            trails[-1], "is sent to the model too; if it is the expected reply, make it an assertion"
        )
    return turns


def _says_something(turn: dict[str, Any]) -> bool:
    return bool((turn["content"] or "").strip() or turn.get("tool_calls"))


def _turn(report: Report, trail: Trail, node: object) -> dict[str, Any]:
    if isinstance(node, dict):  # a turn copied from a provider's reply has many keys that hold nothing
        node = {key: value for key, value in node.items() if key in _TURN_KEYS or _holds_something(value)}
    fields = Fields(report, trail, node, _TURN_KEYS)
    role = fields.required("role", one_of(ROLES), "")
    calls = [_call(call) for call in fields.children("tool_calls", ("id", "type", "function", "index"))]
    if calls and role not in ("assistant", ""):
        fields.refuse("tool_calls", "only an assistant's turn can call tools")
    turn = {
        "role": role,
        "content": (fields.optional if calls else fields.required)("content", _content, None),
        "name": fields.optional("name", text, None),
        "tool_calls": calls,
        "tool_call_id": fields.optional("tool_call_id", text, None),
    }
    return {key: value for key, value in turn.items() if value or key in ("role", "content")}


def _holds_something(value: object) -> bool:
    return is_given(value) and value not in ([], {})


def _content(value: object) -> str:
    if not isinstance(value, list):
        return text(value)
    if not all(isinstance(part, dict) and part.get("type") == "text" for part in value):
        raise ValueError("must be text, since a hold cannot bound an image, a sound or a file")
    return "".join(text(part.get("text")) for part in value)


def _call(call: Fields) -> dict[str, Any]:
    function = call.child("function", ("name", "arguments"))
    if (kind := call.optional("type", text, "function")) != "function":
        call.refuse("type", f"expected function, found {quoted(kind)}")
    named = {"id": call.optional("id", text, "")} if call.has("id") else {}
    name, arguments = function.required("name", text, ""), function.optional("arguments", _arguments, "{}")
    return named | {"type": "function", "function": {"name": name, "arguments": arguments}}


def _arguments(value: object) -> str:
    """The protocol wants JSON text, and a mapping is easier to write."""
    return compact_json(json_value(value)) if isinstance(value, dict) else text(value)
