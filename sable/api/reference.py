"""The API's description, for programs and as a page."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe
from rest_framework.request import Request
from rest_framework.response import Response

from sable.api.views import PublicView

_ACCESS = (
    "Public",
    "Session token",
    "API key or session token",
)  # by the number of schemes that a route takes


def _document() -> dict[str, Any]:
    from sable.api.schema import openapi_document  # slow to import, and seldom asked for

    return openapi_document()


class OpenApi(PublicView):
    def get(self, request: Request) -> Response:
        """This API, as an OpenAPI 3.1 document."""
        return Response(_document())


@require_safe
def reference_page(request: HttpRequest) -> HttpResponse:
    document = _document()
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
        "access": _ACCESS[len(operation.get("security", ()))],
        "query": [item for item in operation.get("parameters", ()) if item["in"] == "query"],
        "shapes": [
            (f"{title} ({media_type})", outline(content["schema"]))
            for title, body in bodies
            for media_type, content in body.get("content", {}).items()
        ],
    }


def outline(shape: dict[str, Any], indent: str = "") -> str:
    """A JSON schema in the look of the JSON that it describes. A `?` marks what may be left out."""
    if "anyOf" in shape:
        return " | ".join(outline(option, indent) for option in shape["anyOf"])
    if "enum" in shape:
        return " | ".join(f'"{word}"' for word in shape["enum"])
    if "items" in shape:
        return f"[{outline(shape['items'], indent)}]"
    if not shape.get("properties"):
        return "sha256" if "pattern" in shape else str(shape.get("format") or shape.get("type", "any"))
    lines = [
        f"{indent}  {name}{'' if name in shape['required'] else '?'}: {outline(inner, indent + '  ')}\n"
        for name, inner in shape["properties"].items()
    ]
    return "{\n" + "".join(lines) + indent + "}"
