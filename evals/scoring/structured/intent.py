"""Adds to a schema what its writer took for granted, and JSON Schema does not."""

from typing import Any

from evals.scoring.structured.keywords import FORMATS

# In JSON Schema, a keyword such as `properties` passes every value of another type.
_TYPE_OF = {
    **dict.fromkeys(("properties", "required", "additionalProperties", "patternProperties"), "object"),
    **dict.fromkeys(("minProperties", "maxProperties", "propertyNames", "dependentRequired"), "object"),
    **dict.fromkeys(("items", "prefixItems", "minItems", "maxItems", "uniqueItems", "contains"), "array"),
    **dict.fromkeys(("pattern", "minLength", "maxLength", "format"), "string"),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"), "number"),
}
_SAYS_THE_TYPE = ("type", "const", "enum", "$ref")
_FOR_PARTS = ("items", "prefixItems", "additionalProperties", "contains")
_FOR_NAMED_PARTS = ("properties", "patternProperties", "$defs", "definitions")
_FOR_ITSELF = ("allOf", "anyOf", "oneOf")


def as_meant(schema: Any, *, requires_listed: bool, is_typed: bool = False) -> Any:
    """`is_typed` says that another schema for the same value has given its type.

    Conditions, such as `if` and `not`, are left as they are.
    """

    def inner(node: Any, *, is_typed: bool = False) -> Any:
        return as_meant(node, requires_listed=requires_listed, is_typed=is_typed)

    if not isinstance(schema, dict):
        return [inner(node, is_typed=is_typed) for node in schema] if isinstance(schema, list) else schema
    meant = dict(schema)
    beside = [node for node in _of_type(list, schema.get("allOf")) if isinstance(node, dict)]
    is_typed |= any(key in node for node in (schema, *beside) for key in _SAYS_THE_TYPE)
    implied = {_TYPE_OF[key] for key in schema.keys() & _TYPE_OF.keys()}
    if implied and not is_typed and schema.get("format", "date") in FORMATS:
        meant["type"], is_typed = sorted(implied), True
    if requires_listed and "required" not in schema and (listed := _of_type(dict, schema.get("properties"))):
        meant["required"] = [name for name, node in listed.items() if not _forbids(node)]
    for key in schema.keys() & _FOR_PARTS:
        meant[key] = inner(schema[key])
    for key in schema.keys() & _FOR_NAMED_PARTS:
        meant[key] = {name: inner(node) for name, node in _of_type(dict, schema[key]).items()}
    for key in schema.keys() & _FOR_ITSELF:
        meant[key] = inner(schema[key], is_typed=is_typed)
    return meant


def _forbids(schema: Any) -> bool:
    return schema is False or schema in ({"not": {}}, {"not": True})


def _of_type(kind: type, value: Any) -> Any:
    """A definition that nothing refers to has not been checked, and may hold anything."""
    return value if isinstance(value, kind) else kind()
