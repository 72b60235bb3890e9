"""The OpenAPI document, as JSON and drawn as a page."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe
from rest_framework.request import Request

from sable.api.answers import Answer
from sable.api.views import PublicView
from sable.canonical import compact_json

_ACCESS_BY_SCHEME_COUNT = ("Public", "Session token", "API key or session token")


def api_description() -> dict[str, Any]:
    from sable.api.schema import openapi_document  # slow to import, and seldom asked for

    return openapi_document()


class OpenApi(PublicView):
    def get(self, request: Request) -> Answer[dict[str, Any]]:
        """This API, as an OpenAPI 3.1 document."""
        return Answer(api_description())


@require_safe
def reference_page(request: HttpRequest) -> HttpResponse:
    document = api_description()
    sections: dict[str, list[dict[str, Any]]] = {}
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            sections.setdefault(operation["tags"][0], []).append(_entry(method, path, operation))
    error = outline(document["components"]["schemas"]["Error"])
    context = {"about": document["info"]["description"], "sections": sorted(sections.items()), "error": error}
    return render(request, "sable/api_reference.html", context)


def _entry(method: str, path: str, operation: dict[str, Any]) -> dict[str, Any]:
    bodies = [("Body", operation.get("requestBody", {}))]
    bodies += [
        (f"Answer {status}", body) for status, body in operation["responses"].items() if status != "default"
    ]
    return {
        "id": operation["operationId"],
        "method": method.upper(),
        "path": path,
        "description": operation.get("description", "").replace("`", ""),
        "access": _ACCESS_BY_SCHEME_COUNT[len(operation.get("security", ()))],
        "query": [item for item in operation.get("parameters", ()) if item["in"] == "query"],
        "shapes": [
            (f"{title} ({media_type})", outline(content["schema"]))
            for title, body in bodies
            for media_type, content in body.get("content", {}).items()
        ],
    }


def outline(shape: dict[str, Any], indent: str = "") -> str:
    """A JSON schema in the look of the JSON that it describes. A `?` marks what may be left out."""
    if "$ref" in shape:
        return outline(api_description()["components"]["schemas"][shape["$ref"].rpartition("/")[2]], indent)
    if options := shape.get("anyOf"):
        return " | ".join(outline(option, indent) for option in options)
    if isinstance(shape.get("type"), list):
        return " | ".join(
            outline({"type": kind} if kind == "null" else shape | {"type": kind}, indent)
            for kind in shape["type"]
        )
    if "enum" in shape or "const" in shape:
        return " | ".join(map(compact_json, shape.get("enum") or [shape["const"]]))
    if "items" in shape:
        return f"[{outline(shape['items'], indent)}]"
    if not shape.get("properties"):
        kind = str(shape.get("type", "any"))
        return (
            "sha256" if "pattern" in shape else str(shape.get("format", kind)) if kind == "string" else kind
        )
    required = shape.get("required", ())
    lines = [
        f"{indent}  {name}{'' if name in required else '?'}: {outline(inner, indent + '  ')}\n"
        for name, inner in shape["properties"].items()
    ]
    return "{\n" + "".join(lines) + indent + "}"
