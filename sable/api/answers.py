"""The kinds of answer. A view's return type names those that it gives, and the OpenAPI document follows."""

from collections.abc import Mapping
from typing import Any, Generic, TypeVar

from django.http import HttpResponse, StreamingHttpResponse
from rest_framework.response import Response
from typing_extensions import TypedDict

T = TypeVar("T")


class Page(TypedDict, Generic[T]):
    data: list[T]
    next: str | None


# Generic comes first, because DRF's Response would throw the type argument away.
class Answer(Generic[T], Response):
    def __init__(self, document: T, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(document, headers=dict(headers or {}))


class Created(Answer[T]):
    status_code = 201


class Accepted(Answer[T]):
    status_code = 202


class Paged(Answer[Page[T]]):
    """Its route takes `start`."""


class NoContent(Response):
    status_code = 204


class PlainText(HttpResponse):
    media_type = "text/plain"

    def __init__(self, text: str) -> None:
        super().__init__(text, content_type=f"{self.media_type}; charset=utf-8")


class Stream(StreamingHttpResponse):
    media_type: str

    def __init__(self, pieces: Any, headers: Mapping[str, str]) -> None:
        super().__init__(pieces, content_type=self.media_type, headers=headers)


class JsonLines(Stream):
    media_type = "application/x-ndjson"


class EventStream(Stream):
    media_type = "text/event-stream"
