"""What a task asks, as text to show. Of a tool, only its name is sure to be there."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from evals.content import Settings, Task, json_object

# A list shows fifty tasks, and each may have a thousand turns.
_FIRST_TURNS, _LAST_TURNS = 2, 8
_MOST_TOOLS = 30


class ShownTool:
    def __init__(self, tool: Mapping[str, Any]) -> None:
        function = tool["function"]
        description = function.get("description")
        self.name: str = function["name"]
        self.description = description if isinstance(description, str) else pretty_json(description)
        self.schema = pretty_json(function.get("parameters"))


class ShownTask:
    def __init__(self, asked: Mapping[str, Any]) -> None:
        turns, tools = asked.get("messages", []), asked.get("tools") or []
        later, answer_format = turns[_FIRST_TURNS:], asked.get("response_format") or {}
        self.prompt: str | None = asked.get("prompt")
        self.first_turns: list[dict[str, Any]] = turns[:_FIRST_TURNS]
        self.turns_left_out = max(0, len(later) - _LAST_TURNS)
        self.last_turns: list[dict[str, Any]] = later[-_LAST_TURNS:]
        self.tools = [ShownTool(tool) for tool in tools[:_MOST_TOOLS]]
        self.tools_left_out = max(0, len(tools) - _MOST_TOOLS)
        self.declines_tools = asked.get("tools") == []  # the suite's tools are not sent with this task
        self.tool_choice = choice_text(asked.get("tool_choice"))
        self.format_type: str = answer_format.get("type", "")
        self.format_schema = pretty_json(answer_format.get("json_schema"))


def shown_task(task: Task) -> ShownTask:
    return ShownTask(task.asked)


def shown_options(settings: Settings) -> ShownTask:
    """What a suite sends with each of its tasks."""
    return ShownTask(json_object(settings.options))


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
