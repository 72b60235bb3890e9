"""For programs that describe routes of their own as release 0.1.0 did. Sable's follow from their types."""

from collections.abc import Mapping
from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework.views import APIView

Shape = dict[str, Any]

JSON = "application/json"
TEXT: Shape = {"type": "string"}
COUNT: Shape = {"type": "integer", "minimum": 0}
NUMBER: Shape = {"type": "number"}
FLAG: Shape = {"type": "boolean"}
TIME: Shape = {"type": "string", "format": "date-time"}
HASH: Shape = {"type": "string", "pattern": "^[0-9a-f]{64}$"}
OBJECT: Shape = {"type": "object"}


def record(optional: Mapping[str, Shape] | None = None, /, **required: Shape) -> Shape:
    return {"type": "object", "properties": {**required, **(optional or {})}, "required": list(required)}


def extended(shape: Shape, optional: Mapping[str, Shape] | None = None, /, **required: Shape) -> Shape:
    properties = {**shape["properties"], **required, **(optional or {})}
    return {"type": "object", "properties": properties, "required": [*shape["required"], *required]}


def list_of(item: Shape) -> Shape:
    return {"type": "array", "items": item}


def nullable(shape: Shape) -> Shape:
    return {"anyOf": [shape, {"type": "null"}]}


def one_of(*words: str) -> Shape:
    return {"type": "string", "enum": list(map(str, words))}


def paged(item: Shape) -> Shape:
    return record(data=list_of(item), next=nullable(TEXT))


FAULT = record(place=TEXT, cause=TEXT)
ERROR = record(
    error=record({"faults": list_of(FAULT)}, code=TEXT, message=TEXT, type=TEXT, param=nullable(TEXT))
)


def operation(
    answers: Mapping[Any, Any],
    *,
    body: Shape | None = None,
    query: Mapping[str, type] | None = None,
    required_query: Mapping[str, type] | None = None,
) -> Any:
    """`answers` is the shape of a 200, or shapes by status, or by status and media type."""
    by_status: Any = {200: answers} if "type" in answers else answers
    parameters = [
        OpenApiParameter(name, kind, required=required)
        for required, names in ((True, required_query), (False, query))
        for name, kind in (names or {}).items()
    ]
    refusal = {"$ref": "#/components/schemas/Error"}
    return extend_schema(
        request=body and {JSON: body}, responses={**by_status, "default": refusal}, parameters=parameters
    )


def describe(view: type[APIView], **operations: Any) -> None:
    extend_schema_view(**operations)(view)
