"""JSON Schema's keywords, from draft 4 to 2020-12, and what each may hold."""

from collections.abc import Callable
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from sable.canonical import compact_json
from sable.reading.faults import label
from sable.reading.fields import shown

TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
# Named here, so that a library that learns a format changes no verdict. Any other is only a note.
FORMATS = ("date-time", "date", "time", "duration", "email", "hostname", "ipv4", "ipv6", "uri", "uuid")

HOLD_ONE = {
    *("not", "if", "then", "else", "items", "additionalItems", "contains", "unevaluatedItems"),
    *("additionalProperties", "propertyNames", "unevaluatedProperties"),
}
HOLD_LIST = {"allOf", "anyOf", "oneOf", "prefixItems"}
HOLD_MAPPING = {"properties", "patternProperties", "dependentSchemas"}
# These apply their schemas to the value itself, and not to a part of it.
IN_PLACE = {"$ref", "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"}
BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}

_HOLD_DEFINITIONS = ("$defs", "definitions")
_COUNTS = [end + what for end in ("min", "max") for what in ("Length", "Items", "Properties", "Contains")]
_NOTES = {
    *("$schema", "$id", "$anchor", "$comment", "title", "description", "default", "examples", "example"),
    *("deprecated", "readOnly", "writeOnly", "nullable", "contentEncoding", "contentMediaType"),
}


def _is_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _is_types(value: Any) -> bool:
    return value in TYPES or (
        isinstance(value, list) and bool(value) and all(name in TYPES for name in value)
    )


def _is_mapping(value: Any) -> bool:
    return isinstance(value, dict)


def _is_filled_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value)


# In place of the drafts' own meta-schemas, whose messages name no remedy, and which take minutes over a
# `required` that lists thousands of huge numbers.
_FORMS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "type": (_is_types, f'{", ".join(TYPES[:-1])} or "null" in quotes, or a list of these'),
    "const": (lambda _: True, "a value"),
    "enum": (_is_filled_list, "a list of one or more values"),
    "required": (_is_names, "a list of names beside properties, such as required: [order]"),
    "dependentRequired": (
        lambda value: _is_mapping(value) and all(map(_is_names, value.values())),
        "a list of names for each name",
    ),
    "uniqueItems": (lambda value: isinstance(value, bool), "true or false"),
    "multipleOf": (lambda value: _is_number(value) and value > 0, "a number above 0"),
    **dict.fromkeys(("$ref", "pattern", "format"), (lambda value: isinstance(value, str), "text")),
    **dict.fromkeys(BOUNDS, (_is_number, "a number")),
    **dict.fromkeys(_COUNTS, (lambda value: type(value) is int and 0 <= value < 2**63, "a whole number")),
    **dict.fromkeys(HOLD_ONE, (lambda _: True, "a schema")),
    **dict.fromkeys(HOLD_LIST, (_is_filled_list, "a list of one or more schemas")),
    **dict.fromkeys((*HOLD_MAPPING, "dependencies"), (_is_mapping, "a mapping of names to schemas")),
}


@lru_cache(maxsize=256)
def _keyword_like(key: str) -> str | None:
    """For `min_length`, `minLenght` or `propertes`."""
    by_lower_case = {keyword.lower(): keyword for keyword in _FORMS}
    similar = get_close_matches(key[:40].lower().replace("_", ""), by_lower_case, n=1, cutoff=0.75)
    return by_lower_case[similar[0]] if similar else None


def is_rule(key: str, value: Any) -> bool:
    """Whether this can fail an answer."""
    return key in _FORMS and (key != "format" or value in FORMATS)


def check_keyword(key: str, value: Any, *, is_in_an_object: bool) -> None:
    if key in _FORMS:
        is_right, expected = _FORMS[key]
        if not is_right(value):
            raise ValueError(f"expected {expected}; found {shown(value)}")
    elif key in ("$dynamicRef", "$recursiveRef"):
        raise ValueError("is not supported; use $ref")
    elif key in _NOTES or key in _HOLD_DEFINITIONS or key.startswith("x-"):
        return
    elif (
        is_in_an_object
        and _is_mapping(value)
        and value
        and all(is_rule(*item) or item[0] in _NOTES for item in value.items())
    ):
        raise ValueError("is not a keyword, so it would check nothing; a property goes under properties")
    elif meant := _keyword_like(key):
        raise ValueError(f"is not a keyword, so it would check nothing; write {meant}")


def check_is_no_example(schema: dict[str, Any], *, is_root: bool) -> None:
    """Below the root, a note or format shows a schema: generators put keys of their own beside one."""
    others = [key for key in schema if key not in _NOTES and not key.startswith("x-")]
    if not others or any(is_rule(key, schema[key]) for key in others):
        return
    if not is_root and (len(others) < len(schema) or "format" in schema):
        return
    key, value = label(others[0]), schema[others[0]]
    if "schema" in others:
        remedy = "give only what is under schema"
    elif key in _HOLD_DEFINITIONS:
        remedy = f'name the definition to use, as in $ref: "#/{key}/Order"'
    else:
        inner = "SCHEMA" if _is_mapping(value) or len(compact_json(value)) > 40 else const_of(value)
        remedy = f"write {{type: object, properties: {{{key}: {inner}}}, required: [{key}]}}"
    raise ValueError(f"has no keyword of JSON Schema that checks anything, so all would pass; {remedy}")


def const_of(value: Any) -> str:
    written = compact_json(value)
    return f"{{const: {written if len(written) <= 40 and written.isprintable() else 'VALUE'}}}"


def in_newest_spelling(schema: dict[str, Any]) -> dict[str, tuple[str, Any]]:
    """Each keyword as 2020-12 has it, with the key that it was written under and its value."""
    spelled = {key: (key, value) for key, value in schema.items()}
    types: Any = schema.get("type")
    if schema.get("nullable") is True and _is_types(types):  # as OpenAPI 3.0 has it
        spelled["type"] = ("type", [*([types] if isinstance(types, str) else types), "null"])
    additional = spelled.pop("additionalItems", None)
    if isinstance(schema.get("items"), list):
        spelled["prefixItems"] = spelled.pop("items")
        if additional:
            spelled["items"] = additional
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(schema.get(exclusive), bool) and spelled.pop(exclusive)[1] and bound in schema:
            spelled[exclusive] = spelled.pop(bound)
    if isinstance(needs := schema.get("dependencies"), dict):
        del spelled["dependencies"]
        for newest, of_names in (("dependentRequired", True), ("dependentSchemas", False)):
            if part := {name: need for name, need in needs.items() if isinstance(need, list) == of_names}:
                spelled[newest] = ("dependencies", part)
    return spelled
