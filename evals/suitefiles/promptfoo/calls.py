"""Promptfoo shows a tool call to text checks in its provider's form. Sable has only that of OpenAI's chat."""

import re

from evals.suitefiles.promptfoo.cases import Case
from evals.suitefiles.promptfoo.javascript import texts_in
from sable.reading.faults import Report

_TEXT_CHECK = re.compile("contains|equals|regex|json|starts_with|python|javascript")
_OF_A_FORM = re.compile(r'tool_use|function_?[cC]all|"(?!name")\w+"\s*:')  # every form has "name"
_CAUSE = (
    "looks for this provider's own form of a tool call, which Sable does not show; "
    "write {type: tool_call, value: {name: TOOL, arguments: SCHEMA}}"
)


def has_its_own_form(provider_id: str) -> bool:
    return re.match(r"(anthropic|bedrock|google|vertex):|\w+:responses\b", provider_id) is not None


def refuse_checks_of_form(case: Case, report: Report) -> None:
    for check, trail in zip(case.document["assertions"], case.assertion_trails, strict=True):
        if isinstance(check, dict) and _TEXT_CHECK.search(check["type"]):
            value = check.get("value")
            is_a_shape = isinstance(value, dict) and value.keys() - {"type"}
            if (
                is_a_shape
                or check["type"] in ("python", "javascript")
                or any(map(_OF_A_FORM.search, texts_in(value)))
            ):
                report.add(trail, _CAUSE)
