from collections.abc import Callable
from typing import Any, TypeVar

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.http import HttpRequest, HttpResponseBase, JsonResponse

from sable.errors import SableError
from sable.limits import MAX_SUITE_BYTES, MIB
from sable.pages.refusals import refusal

Handler = Callable[[HttpRequest], HttpResponseBase]
View = TypeVar("View", bound=Callable[..., Any])


def answer_health_checks(get_response: Handler) -> Handler:
    """Comes first, because a load balancer asks over plain HTTP and under any host name."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.path != "/healthz":
            return get_response(request)
        headers = {"Access-Control-Allow-Origin": "*"}
        try:
            with connection.cursor() as cursor:
                cursor.execute("SELECT 1")
        except DatabaseError:
            return JsonResponse({"ok": False, "database": "unreachable"}, status=503, headers=headers)
        return JsonResponse({"ok": True, "database": "ok"}, headers=headers)

    return middleware


def takes_a_suite(view: View) -> View:
    """Raises a view's request limit to that of a suite, with room for the form around it."""
    view.max_request_bytes = MAX_SUITE_BYTES + MIB  # type: ignore[attr-defined]
    return view


class Limits:
    """Refuses a request before its body is read, and renders the refusals that pages raise."""

    def __init__(self, get_response: Handler) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        return self.get_response(request)

    def process_view(self, request: HttpRequest, view: object, *_: object) -> HttpResponseBase | None:
        # PostgreSQL cannot compare text that holds NUL.
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return refusal(request, SableError("invalid_input", "The address holds a NUL character."))
        limit = getattr(view, "max_request_bytes", settings.SABLE_REQUEST_BYTES)
        length = str(request.META.get("CONTENT_LENGTH") or "")
        if length.isdecimal() and int(length) > limit:
            message = f"The request is larger than the limit of {min(limit, MAX_SUITE_BYTES) // MIB} MiB."
            return refusal(request, SableError("request_too_large", message, status=413))
        if not length and "transfer-encoding" in request.headers:
            message = "Send the body with a Content-Length header."
            return refusal(request, SableError("length_required", message, status=411))
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponseBase | None:
        return refusal(request, error) if isinstance(error, SableError) else None
