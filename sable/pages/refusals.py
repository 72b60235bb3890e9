"""The one rendering of a refusal over HTTP: OpenAI's error shape under /v1, a page elsewhere."""

from collections.abc import Iterable
from typing import NotRequired

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.urls import reverse
from typing_extensions import TypedDict

from sable.errors import CallFailed, Fault, InvalidInput, RateLimited, SableError
from sable.monitoring.metrics import meters

_TYPES = {
    401: "authentication_error",
    402: "insufficient_quota",
    403: "permission_error",
    429: "rate_limit_error",
}


class FaultDocument(TypedDict):
    place: str
    cause: str


class ErrorDetail(TypedDict):
    code: str
    message: str
    type: str
    param: str | None
    faults: NotRequired[list[FaultDocument]]


class Error(TypedDict):
    error: ErrorDetail


def fault_documents(faults: Iterable[Fault]) -> list[FaultDocument]:
    return [{"place": fault.place, "cause": fault.cause} for fault in faults]


def error_document(error: SableError) -> Error:
    kind = _TYPES.get(error.status, "api_error" if error.status >= 500 else "invalid_request_error")
    body: ErrorDetail = {"code": error.code, "message": error.message, "type": kind, "param": error.param}
    if isinstance(error, InvalidInput):
        body["faults"] = fault_documents(error.faults)
    return {"error": body}


def is_for_a_script(request: HttpRequest) -> bool:
    """A page's script that asks for a stream reads a refusal as the API's callers do."""
    return "ndjson" in request.headers.get("accept", "")


def refusal(request: HttpRequest, error: SableError, typed: Iterable[tuple[str, str]] = ()) -> HttpResponse:
    """`typed` is a form's texts with their labels, where no page is left to show them."""
    response: HttpResponse
    if request.path.startswith("/v1/") or is_for_a_script(request):
        response = JsonResponse(error_document(error), status=error.status)
    else:
        # A page drawn with its request reads the session from the database, which may be what has failed.
        context = {"error": error, "typed": typed}
        page = render_to_string("sable/error.html", context, request if error.status < 500 else None)
        response = HttpResponse(page, status=error.status)
    if isinstance(error, RateLimited):
        response["Retry-After"] = error.retry_after_s
        if counted := meters():
            counted.turned_away.labels(error.code).inc()
    if isinstance(error, CallFailed):
        response["x-should-retry"] = "false"  # OpenAI's clients would otherwise repeat our own retries
    if error.status == 401:
        response["WWW-Authenticate"] = "Bearer"
    return response


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    message = "The request is malformed, or is for a host name other than SABLE_PUBLIC_URL's."
    return refusal(request, SableError("bad_request", message))


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refusal(request, SableError("forbidden", "Your account may not do that.", status=403))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    message = "There is nothing at this address."
    if request.resolver_match is None and f"{request.path}/".startswith("/v1/"):
        message += f" The routes are listed at {reverse('api-reference')}, and none ends with a slash."
    return refusal(request, SableError("not_found", message, status=404))


def server_error(request: HttpRequest) -> HttpResponse:
    message = "Something went wrong on the server. Its log has the details."
    return refusal(request, SableError("server_error", message, status=500))
