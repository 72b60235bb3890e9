"""Valid values and tools that seldom do what their writer meant. Each doubt gives the form that works."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import islice
from typing import Any

from evals.content import Task
from evals.scoring.assertions import Assertion, failed_assertions
from evals.scoring.display import with_visible_ends
from evals.scoring.kinds import value_form
from evals.scoring.likeness import as_read
from sable.reading.faults import Report, Trail, label, quoted
from sable.reading.terms import current_terms

_LONGEST_SHOWN = 200
_EXPECT_A_TEXT = ("equals", "answer", "final_answer", "number", "choice", "contains", "icontains")
_NO_CALL = Assertion("no_tool_call", "")
# With one of these, a tool may take more than its properties list.
_OPENS = frozenset({"additionalProperties", "patternProperties", "$ref", "allOf", "anyOf", "oneOf"})
_USUAL_NAME = re.compile("[A-Za-z0-9_.-]{1,64}")
_SCHEMA_KEYS = frozenset({"type", "properties", "$ref", "anyOf", "oneOf", "allOf"})


def doubts_about(assertion: Assertion) -> list[str]:
    form = value_form(assertion.type)
    if not form.is_exact:
        return []
    texts = assertion.value if isinstance(assertion.value, tuple) else (str(assertion.value),)
    doubts = [*islice(_about_ends(texts), 1)]
    if (
        assertion.type == "equals"
        and (read := as_read(texts[0][:_LONGEST_SHOWN])) != texts[0][:_LONGEST_SHOWN]
    ):
        doubts.append(f"is compared exactly, so it differs from {quoted(read)}, which looks the same")
    if form.is_list and len(texts) == 1 and ", " in texts[0]:
        doubts.append("is one text, comma and all; for several, give each a line or an item of its own")
    return doubts


def _about_ends(texts: Iterable[str]) -> Iterator[str]:
    for text in texts:
        if text.strip() and text != text.strip():
            yield (
                f"has space or a newline at an end, {quoted(with_visible_ends(text))}, "
                f"which is compared too; if that is not meant, write {quoted(text.strip())}"
            )


def ends_with_its_answer(task: Task) -> bool:
    """An assistant's last turn may be a start for the model to go on from, but then it does not pass yet."""
    last = task.asked.get("messages", [{}])[-1]
    if last.get("role") != "assistant" or not any(map(str.isalnum, last["content"] or "")):
        return False
    checks = [item for item in task.assertions if item.type in _EXPECT_A_TEXT and not item.is_penalty]
    is_reference = Assertion("reference", last["content"]) in task.assertions
    return is_reference or (bool(checks) and not failed_assertions(last["content"], checks))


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


def check_calls(task: Task, tools: Sequence[Mapping[str, Any]], report: Report, trail: Trail) -> None:
    """Refuses the checks of calls that every right reply would fail, or every wrong one pass."""
    calls = [json.loads(str(item.value)) for item in task.assertions if item.type == "tool_call"]
    banned = [str(item.value) for item in task.assertions if item.type == "not_tool_call"]
    offered = {tool["function"]["name"]: tool["function"].get("parameters") or {} for tool in tools}
    if any(call["name"] in banned for call in calls) or (calls and _NO_CALL in task.assertions):
        report.add(trail, "expects both a call and no such call, so no answer can pass")
    for name in banned:
        if name not in offered and (meant := get_close_matches(name, offered, n=1, cutoff=0.85)):
            report.add(
                trail, f"forbids {quoted(name)}, which is not among its tools; write {label(meant[0])}"
            )
    for call in calls:
        if not offered:
            if not current_terms().has_targets:  # which have tools of their own
                report.warn(trail, f"expects a call of {quoted(call['name'])}, and offers no tools")
        elif call["name"] not in offered:
            listed = ", ".join(map(label, islice(offered, 20)))
            report.add(
                trail, f"expects a call of {quoted(call['name'])}, which is not among its tools: {listed}"
            )
        elif (declared := _properties(schema := offered[call["name"]])) and _OPENS.isdisjoint(
            key for key, value in schema.items() if value
        ):
            for name, rule in _properties(call.get("arguments")).items():
                if name not in declared and rule is not False:
                    cause = f"checks the argument {quoted(name)}, which {quoted(call['name'])} does not take"
                    report.add(trail, f"{cause}; it takes {', '.join(map(label, islice(declared, 20)))}")


def _properties(schema: object) -> Mapping[str, Any]:
    properties = schema.get("properties") if isinstance(schema, dict) else None
    return properties if isinstance(properties, dict) else {}
