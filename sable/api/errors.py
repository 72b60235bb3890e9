from collections.abc import Iterator
from typing import Any

from django.http import Http404, HttpResponse
from rest_framework.exceptions import APIException, ValidationError

from sable.errors import Fault, InvalidInput, SableError
from sable.pages.refusals import not_found, refusal


def render_error(error: Exception, context: dict[str, Any]) -> HttpResponse | None:
    request = context["request"]
    if isinstance(error, Http404):
        return not_found(request, error)
    if isinstance(error, ValidationError):
        error = InvalidInput(_faults(error.detail, ""))
    elif isinstance(error, APIException):
        error = SableError(error.default_code, str(error.detail), status=error.status_code)
    return refusal(request, error) if isinstance(error, SableError) else None


def _faults(detail: Any, place: str) -> Iterator[Fault]:
    if isinstance(detail, dict):
        for key, inner in detail.items():
            yield from _faults(inner, place if key == "non_field_errors" else f"{place}.{key}".lstrip("."))
    elif isinstance(detail, list):
        for inner in detail:
            yield from _faults(inner, place)
    else:
        yield Fault(place, str(detail))
