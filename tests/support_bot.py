"""A suite that uses all of format version 2, and an engine's reply that passes most of it."""

import copy
import itertools
import json
import re

from tests.engine import completion

REFUND = {
    "type": "function",
    "function": {
        "name": "refund",
        "description": "Refunds an order — in «full».",
        "parameters": {"type": "object", "properties": {"order": {"type": "integer", "minimum": 0.5}}},
    },
}
TURNS = [
    {"role": "system", "content": "The customer is signed in."},
    {"role": "user", "content": "My kettle leaks."},
    {"role": "assistant", "content": "Which order was it?"},
    {"role": "user", "content": "Refund order 12."},
]
ORDER_12 = {"name": "refund", "arguments": {"properties": {"order": {"const": 12}}, "required": ["order"]}}
STATUS = {"type": "object", "properties": {"status": {"enum": ["open", "closed"]}}, "required": ["status"]}
_SUITE = {
    "name": "Support",
    "system": "You work for a shop.",
    "temperature": "0.5",
    "samples": 2,
    "parameters": {"top_p": 0.9, "seed": 7},
    "tools": [REFUND],
    "tasks": [
        {
            "id": "refund-1",
            "tags": ["billing", "tools"],
            "messages": TURNS,
            "assertions": [{"type": "tool_call", "value": ORDER_12}],
        },
        {
            "id": "status-1",
            "tags": ["billing"],
            "prompt": "Is order 9 open?",
            "tools": [],
            "response_format": {"type": "json_object"},
            "assertions": [{"type": "json_schema", "value": STATUS}],
        },
        {
            "tags": ["tone"],
            "prompt": "Hello.",
            "assertions": [
                {"type": "rubric", "value": "Is polite"},
                {"type": "no_tool_call"},
                {"type": "rubric", "value": "Is brief"},
            ],
        },
    ],
}


def support_suite(**changes):
    return copy.deepcopy(_SUITE) | changes


def calling(name, arguments, content=None):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    calls = [{"id": "call_1", "type": "function", "function": {"name": name, "arguments": text}}]
    return completion(content, finish_reason="tool_calls", tool_calls=calls)


def grading(seen, *verdicts):
    """A judge's reply to several rubrics, or None if `seen` asks for none. By default each passes."""
    markers = re.findall(r"^VERDICT (\w+ \d+) PASS$", seen.prompt or "", re.MULTILINE)
    words = itertools.chain(verdicts, itertools.repeat("PASS"))
    lines = [f"VERDICT {marker} {word}" for marker, word in zip(markers, words, strict=False)]
    return "\n".join(["It is kind.", *lines]) if lines else None


def support_bot():
    """Of the two samples of status-1, one fails. So a run passes 5 of 6."""
    statuses = itertools.cycle(['{"status": "open"}', '{"status": "lost"}'])

    def reply(seen):
        if "response_format" in seen.body:
            return next(statuses)
        return grading(seen) or (calling("refund", {"order": 12}) if "Refund" in seen.prompt else "Good day.")

    return reply
