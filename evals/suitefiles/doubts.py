"""Valid values and tools that seldom do what their writer meant. Each doubt gives the form that works."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from evals.content import Task
from evals.scoring.assertions import Assertion
from evals.scoring.display import with_visible_ends
from evals.scoring.kinds import value_form
from sable.reading.faults import label, quoted

_INVISIBLE = re.compile("[\u00a0\u200b\u202f\ufeff]")  # pasted from web pages and word processors
_BETWEEN_SLASHES = re.compile(r"/(.+)/([dgimsuy]*)", re.DOTALL)
_ESCAPE_OR_CLASS = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]?", re.DOTALL)
_LETTERS = r"\pL\pM\pN_"
_LONGEST_SHOWN = 200
_USUAL_NAME = re.compile("[A-Za-z0-9_.-]{1,64}")
_SCHEMA_KEYS = frozenset({"type", "properties", "$ref", "anyOf", "oneOf", "allOf"})


def doubts_about(assertion: Assertion) -> list[str]:
    form = value_form(assertion.type)
    if not form.is_exact:
        return []
    texts = assertion.value if isinstance(assertion.value, tuple) else (str(assertion.value),)
    found = (doubt for text in texts for doubt in _about_text(text))
    doubts = [doubt] if (doubt := next(found, None)) else []
    if form.is_list and len(texts) == 1 and ", " in texts[0]:
        doubts.append("is one text, comma and all; for several, give each a line or an item of its own")
    return [*doubts, *_about_pattern(texts[0])] if form.is_pattern else doubts


def _about_text(text: str) -> Iterator[str]:
    if unseen := _INVISIBLE.search(text):
        yield f"holds the invisible character U+{ord(unseen[0]):04X}, which is compared like any other"
    if text.strip() and text != text.strip():
        cure = "; in YAML, write >- or |- to drop a last newline" if text.endswith("\n") else ""
        yield (
            f"has space or a newline at an end, {quoted(with_visible_ends(text))}, which is compared too; "
            f"if that is not meant, write {quoted(text.strip())}{cure}"
        )
    if not unicodedata.is_normalized("NFC", text):
        # Only the start is shown, and a long run of accents takes the square of its length to put in order.
        composed = quoted(unicodedata.normalize("NFC", text[: 2 * _LONGEST_SHOWN]))
        yield f"has decomposed accents, which differ from the composed ones of models; write {composed}"


def _about_pattern(pattern: str) -> Iterator[str]:
    if slashed := _BETWEEN_SLASHES.fullmatch(pattern):
        flags = "".join(flag for flag in "ims" if flag in slashed[2])
        meant = f"(?{flags}){slashed[1]}" if flags else slashed[1]
        yield f"looks for the slashes themselves; if they are not meant, write {_as_typed(meant)}"
    if not pattern.isascii() and any(c.isalpha() and not c.isascii() for c in pattern):
        meant = _ESCAPE_OR_CLASS.sub(_for_any_alphabet, pattern)
        if meant != pattern:
            yield rf"has \b or \w, which know only ASCII letters; for any alphabet, write {_as_typed(meant)}"


def _for_any_alphabet(found: re.Match[str]) -> str:
    piece = found[0]
    if piece == r"\b":
        return f"(?:^|$|[^{_LETTERS}])"
    if piece.startswith("["):
        return re.sub(r"\\.", lambda escape: _LETTERS if escape[0] == r"\w" else escape[0], piece)
    return {r"\w": f"[{_LETTERS}]", r"\W": f"[^{_LETTERS}]"}.get(piece, piece)


def _as_typed(pattern: str) -> str:
    """With single backslashes, so that it can be pasted."""
    return pattern if len(pattern) <= _LONGEST_SHOWN and pattern.isprintable() else quoted(pattern)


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
