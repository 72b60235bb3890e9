"""The OpenAPI document, from the views' own types. It is slow to import, so only its two views do.

drf-spectacular describes the routes and the bodies that serializers read, and pydantic every other type.
"""

import re
from functools import cache
from importlib.metadata import version
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ComponentIdentity, ResolvedComponent, is_serializer
from drf_spectacular.settings import patched_settings
from drf_spectacular.utils import OpenApiParameter
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from sable.api.answers import Answer, Page, Paged
from sable.api.json_types import Count
from sable.api.views import AccountView, Route, SessionView
from sable.pages.refusals import Error

_JSON = "application/json"
_SCHEMES = {
    "session": {"type": "http", "scheme": "bearer", "description": "A session token, `sess_…`"},
    "apiKey": {"type": "http", "scheme": "bearer", "description": "An API key, `sk-sable_…`"},
}
_SETTINGS = {
    "TITLE": "Sable",
    "DESCRIPTION": "Money is integer micro-USD. Times are UTC. Follow a list's “next” until it is null.",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/v1",
    "APPEND_COMPONENTS": {"securitySchemes": _SCHEMES},
    "POSTPROCESSING_HOOKS": [],
    "SORT_OPERATIONS": False,
}


class _WithoutFieldTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # a title would only repeat the field's name


def json_schema(kind: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The schema of a type, and by name those of the types that it refers to."""
    schemas, named = TypeAdapter.json_schemas(
        [("", "validation", TypeAdapter(kind))],
        ref_template="#/components/schemas/{model}",
        schema_generator=_WithoutFieldTitles,
    )
    return schemas["", "validation"], named.get("$defs", {})


class RouteSchema(AutoSchema):
    def get_auth(self) -> list[dict[str, Any]]:
        if isinstance(self.view, SessionView):
            return [{"session": []}]
        return [{name: []} for name in _SCHEMES] if isinstance(self.view, AccountView) else []

    def get_operation_id(self) -> str:
        return "_".join([self.method.lower(), *re.findall("[a-z]+", self.path.removeprefix("/v1"))])

    def get_override_parameters(self) -> list[Any]:
        if self.method != "GET" or not isinstance(self.view, Route):
            return []
        paging = {"start": Count} if any(get_origin(answer) is Paged for answer in self._answers()) else {}
        return [
            OpenApiParameter(name, self._schema(kind), required=name in self.view.required_query)
            for name, kind in {**self.view.required_query, **self.view.query, **paging}.items()
        ]

    def get_request_serializer(self) -> Any:
        body = getattr(self.view, "body", None)
        return body and {_JSON: body if is_serializer(body) else self._schema(body)}

    def _get_request_for_media_type(self, serializer: Any, direction: Any = "request") -> tuple[Any, bool]:
        schema, required = super()._get_request_for_media_type(serializer, direction)  # type: ignore[no-untyped-call]
        return schema, required or isinstance(serializer, dict)

    def _insert_field_validators(self, field: Any, schema: Any) -> None:
        super()._insert_field_validators(field, schema)  # type: ignore[no-untyped-call]
        # Validators that ignore formats find an empty string in both branches of an address's `oneOf`.
        if "oneOf" in schema:
            schema["anyOf"] = schema.pop("oneOf")

    def get_response_serializers(self) -> Any:
        responses: dict[Any, Any] = {}
        for answer in self._answers():
            kind = get_origin(answer) or answer
            if issubclass(kind, Answer):
                [document] = get_args(answer)
                page: Any = Page
                responses[kind.status_code, _JSON] = self._schema(
                    page[document] if kind is Paged else document
                )
            elif media_type := getattr(kind, "media_type", None):
                responses[kind.status_code, media_type] = self._schema(str)
            else:
                responses[kind.status_code] = None
        return responses | {"default": self._schema(Error)}

    def _answers(self) -> tuple[Any, ...]:
        declared = get_type_hints(getattr(self.view, self.method.lower()), include_extras=True).get("return")
        if declared is None:
            return ()
        return get_args(declared) if get_origin(declared) in (Union, UnionType) else (declared,)

    def _schema(self, kind: Any) -> dict[str, Any]:
        schema, named = json_schema(kind)
        for name, shape in named.items():
            # With the shape as its identity, two types of one name are reported and not merged.
            component = ResolvedComponent(name, ResolvedComponent.SCHEMA, shape, ComponentIdentity(shape))  # type: ignore[no-untyped-call]
            self.registry.register_on_missing(component)
        return schema

    def _resolve_path_parameters(self, variables: Any) -> list[dict[str, Any]]:
        return [
            {"in": "path", "name": name, "schema": self._schema(str), "required": True} for name in variables
        ]

    def _is_list_view(self, serializer: Any = None) -> bool:
        return False  # every answer is described whole


@cache
def openapi_document() -> dict[str, Any]:
    with patched_settings(_SETTINGS | {"VERSION": version("sable-arena")}):
        document: dict[str, Any] = SchemaGenerator().get_schema(public=True)  # type: ignore[no-untyped-call]
    return document
