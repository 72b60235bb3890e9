"""What a task asks, as text to show. Of a tool, only its name is sure to be there."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from evals.content import Settings, Task, json_object

# A list shows fifty tasks, and each may have a thousand turns.
_FIRST_TURNS, _LAST_TURNS = 2, 8
_MOST_TOOLS = 30


@dataclass(frozen=True, slots=True)
class ShownTool:
    name: str
    description: str
    schema: str


@dataclass(frozen=True, slots=True)
class ShownTask:
    prompt: str | None
    first_turns: list[dict[str, Any]]
    turns_left_out: int
    last_turns: list[dict[str, Any]]
    tools: list[ShownTool]
    tools_left_out: int
    declines_tools: bool  # its suite's are not sent with it
    tool_choice: str
    format_type: str
    format_schema: str


def shown_task(task: Task) -> ShownTask:
    return _shown(task.asked)


def shown_options(settings: Settings) -> ShownTask:
    """What a suite sends with each of its tasks."""
    return _shown(json_object(settings.options))


def texts_of(task: Task) -> Iterator[str]:
    """What a search looks through."""
    asked = task.asked
    yield task.prompt
    for turn in asked.get("messages", ()):
        yield turn["content"] or ""
        for call in turn.get("tool_calls", ()):
            yield from call["function"].values()
    for tool in asked.get("tools", ()):
        yield f"{tool['function']['name']} {tool['function'].get('description') or ''}"


def _shown(asked: Mapping[str, Any]) -> ShownTask:
    turns, tools = asked.get("messages", []), asked.get("tools") or []
    later, answer_format = turns[_FIRST_TURNS:], asked.get("response_format") or {}
    return ShownTask(
        prompt=asked.get("prompt"),
        first_turns=turns[:_FIRST_TURNS],
        turns_left_out=max(0, len(later) - _LAST_TURNS),
        last_turns=later[-_LAST_TURNS:],
        tools=[shown_tool(tool) for tool in tools[:_MOST_TOOLS]],
        tools_left_out=max(0, len(tools) - _MOST_TOOLS),
        declines_tools=asked.get("tools") == [],
        tool_choice=choice_text(asked.get("tool_choice")),
        format_type=answer_format.get("type", ""),
        format_schema=pretty_json(answer_format.get("json_schema")),
    )


def shown_tool(tool: Mapping[str, Any]) -> ShownTool:
    function = tool["function"]
    description = function.get("description")
    return ShownTool(
        function["name"],
        description if isinstance(description, str) else pretty_json(description),
        pretty_json(function.get("parameters")),
    )


def choice_text(choice: Any) -> str:
    if not isinstance(choice, dict):
        return str(choice or "")
    if choice.get("type") == "function":
        return str(choice["function"]["name"])
    return json.dumps(choice, ensure_ascii=False)


def pretty_json(value: Any) -> str:
    """Indented, except that a part which fits on one line stays there. None is blank."""
    return "" if value is None else _pretty(value, "")


def _pretty(value: Any, indent: str) -> str:
    line, deeper = json.dumps(value, ensure_ascii=False), indent + "  "
    if len(indent + line) <= 60 or not (value and isinstance(value, dict | list)):
        return line
    if isinstance(value, list):
        parts, (start, end) = [_pretty(item, deeper) for item in value], "[]"
    else:
        parts = [f"{_pretty(key, '')}: {_pretty(item, deeper)}" for key, item in value.items()]
        start, end = "{}"
    return f"{start}\n{deeper}" + f",\n{deeper}".join(parts) + f"\n{indent}{end}"
