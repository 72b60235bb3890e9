"""Tools that a provider would refuse, and checks of their calls that cannot work as they are meant."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from evals.content import Task
from sable.reading.faults import label, quoted

_USUAL_NAME = re.compile("[A-Za-z0-9_.-]{1,64}")
_SCHEMA_KEYS = frozenset({"type", "properties", "$ref", "anyOf", "oneOf", "allOf"})


def doubts_about_tools(tools: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    for function in (tool["function"] for tool in tools):
        name, schema = function["name"], function.get("parameters")
        if not _USUAL_NAME.fullmatch(name):
            yield f"most providers refuse the name {quoted(name)}; use up to 64 letters, digits, _ and -"
        if schema and _SCHEMA_KEYS.isdisjoint(schema):
            yield (
                f"the parameters of {quoted(name)} are not a JSON Schema; "
                "write {type: object, properties: {NAME: {type: string}}}"
            )


def doubts_about_calls(task: Task, tools: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    calls = [json.loads(str(item.value)) for item in task.assertions if item.type == "tool_call"]
    if calls and any(item.type == "no_tool_call" for item in task.assertions):
        yield "expects both a call and no call, so no answer can pass"
    offered = {tool["function"]["name"]: tool["function"].get("parameters") for tool in tools}
    for call in calls:
        if call["name"] not in offered:
            yield f"expects a call of {quoted(call['name'])}, which is not among its tools"
        elif declared := _properties(offered[call["name"]]):
            for name in _properties(call.get("arguments")):
                if name not in declared:
                    yield (
                        f"checks the argument {quoted(name)}, which {quoted(call['name'])} does not take; "
                        f"it takes {', '.join(map(label, islice(declared, 20)))}"
                    )


def _properties(schema: object) -> Mapping[str, Any]:
    properties = schema.get("properties") if isinstance(schema, dict) else None
    return properties if isinstance(properties, dict) else {}
