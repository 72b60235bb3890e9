"""What a schema or an expected call asks for, as a short phrase that follows "Expected "."""

import json
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from evals.scoring.structured.intent import as_meant
from evals.scoring.structured.keywords import FORMATS, is_rule
from evals.scoring.structured.subschemas import resolve
from sable.canonical import compact_json
from sable.reading.faults import label

_MAX_CHARS = 200
_MAX_LISTED = 8
_MAX_DEPTH = 3
_MORE = "…"

_NOUNS = {
    "object": "an object",
    "array": "an array",
    "string": "text",
    "number": "a number",
    "integer": "a whole number",
    "boolean": "true or false",
    "null": "null",
}
_ROOT_NOUNS = {**_NOUNS, "object": "a JSON object", "array": "a JSON array", "string": "a JSON string"}
_LIMITS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "above {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "below {}",
    "multipleOf": "a multiple of {}",
    "minLength": "at least {} character{s}",
    "maxLength": "at most {} character{s}",
    "minItems": "at least {} item{s}",
    "maxItems": "at most {} item{s}",
    "pattern": "matching /{}/",
}


@lru_cache(maxsize=256)
def schema_in_words(stored: str) -> str:
    if not stored:
        return "a JSON object or array"
    schema = as_meant(json.loads(stored), requires_listed=False)
    return _short(_phrase(schema, schema, 0) or "any JSON")


@lru_cache(maxsize=256)
def call_in_words(stored: str) -> str:
    call = json.loads(stored)
    schema = as_meant(call.get("arguments", True), requires_listed=True)
    arguments = _phrase(schema, schema, 0).removeprefix(_ROOT_NOUNS["object"])
    if arguments and not arguments.startswith((" ", ",")):
        arguments = " with arguments that fit the schema"
    return _short(f"a call of {call['name']}{arguments}") + ", and no stray call"


def _short(phrase: str) -> str:
    plain = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in phrase)
    return plain if len(plain) <= _MAX_CHARS else plain[: _MAX_CHARS - 1].rstrip(" ,(…") + _MORE


def _listed(phrases: Iterable[str], conjunction: str) -> str:
    """Takes no more than can be shown, which keeps the work small however the schema refers to itself."""
    taken: list[str] = []
    for phrase in phrases:
        if len(taken) == _MAX_LISTED:
            return ", ".join([*taken, _MORE])
        taken.append(phrase)
        if len(so_far := ", ".join(taken)) > _MAX_CHARS:
            return so_far
    return f"{', '.join(taken[:-1])} {conjunction} {taken[-1]}" if len(taken) > 1 else taken[0]


def _rules(schema: Any, root: Any) -> dict[str, Any]:
    """Its own rules, or those that it only refers to."""
    if not isinstance(schema, dict):
        return {} if schema else {"not": True}
    rules = {key: value for key, value in schema.items() if is_rule(key, value)}
    if "$ref" in rules and (len(rules) == 1 or "draft-0" in str(root.get("$schema"))):
        return _rules(resolve(root, rules["$ref"])[1], root)
    return _rules(rules["allOf"][0], root) if list(rules) == ["allOf"] and len(rules["allOf"]) == 1 else rules


def _phrase(schema: Any, root: Any, depth: int) -> str:
    """Empty if anything fits. Each rule is taken out as it is told, and an ellipsis stands for the rest."""
    rules = _rules(schema, root)
    if not rules:
        return ""
    if depth > _MAX_DEPTH:
        return _MORE
    if "const" in rules or "enum" in rules:
        return _listed(map(compact_json, [rules["const"]] if "const" in rules else rules["enum"]), "or")
    if list(rules) in (["anyOf"], ["oneOf"]):
        [branches] = rules.values()
        return _listed((_phrase(branch, root, depth + 1) or "anything" for branch in branches), "or")
    phrase = _noun(rules, depth) + _contents(rules, root, depth)
    return ", ".join([phrase, *_limits(rules), *([_MORE] if rules else [])])


def _noun(rules: dict[str, Any], depth: int) -> str:
    types = rules.pop("type", [])
    nouns = _NOUNS if depth else _ROOT_NOUNS
    if not types:
        return "a value" if depth else "JSON that fits the schema"
    return _listed([nouns[name] for name in ([types] if isinstance(types, str) else types)], "or")


def _contents(rules: dict[str, Any], root: Any, depth: int) -> str:
    properties, required = rules.pop("properties", {}), rules.pop("required", [])

    def described(name: str) -> str:
        notes = ["" if name in required else "optional", _phrase(properties.get(name, True), root, depth + 1)]
        return f"{label(name)} ({', '.join(filter(None, notes))})" if any(notes) else label(name)

    if names := dict.fromkeys([*required, *properties]):
        is_closed = rules.get("additionalProperties") is False and "patternProperties" not in rules
        if is_closed:
            del rules["additionalProperties"]
        return f" with {'only ' * is_closed}{_listed(map(described, names), 'and')}"
    if isinstance(rules.get("items"), dict) and "prefixItems" not in rules:
        item = _phrase(rules.pop("items"), root, depth + 1)
        return item and f" (each item {item})"
    return ""


def _limits(rules: dict[str, Any]) -> list[str]:
    limits = [f"in {rules.pop('format')} format"] if rules.get("format") in FORMATS else []
    for keyword, form in _LIMITS.items():
        if keyword in rules and not isinstance(rules[keyword], bool):
            value = rules.pop(keyword)
            limits.append(form.format(value, s="s" * (value != 1)))
    return limits
