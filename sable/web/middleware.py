"""The middleware that answers health checks, ends visits, and admits each request within the limits."""

import io
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, TypeVar

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse

from sable.accounts import tokens
from sable.api.answers import Stream
from sable.errors import RateLimited, SableError
from sable.limits import MAX_REQUEST_BYTES, MAX_SUITE_BYTES, MIB
from sable.pages.refusals import refusal
from sable.reading.terms import reading_with
from sable.web.rates import caller_address, count_request
from sable.web.visits import LARGE_BYTES, visit_of

Handler = Callable[[HttpRequest], HttpResponseBase]
_READS = ("GET", "HEAD", "OPTIONS")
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


def end_visits(get_response: Handler) -> Handler:
    """Comes before any middleware that may replace a response, since the server closes only the last."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        visit = visit_of(request)
        try:
            response = get_response(request)
            visit.end_turn()  # the reader may be slow
        except BaseException:
            visit.end()
            raise
        if isinstance(response, Stream):
            response.streaming_content = visit.in_turns(iter(response))
        response._resource_closers.append(visit.end)  # type: ignore[attr-defined]
        return response

    return middleware


def takes_a_suite(view: View) -> View:
    """Raises a view's request limit to that of a suite, with room for the form around it."""
    view.max_request_bytes = MAX_SUITE_BYTES + MIB  # type: ignore[attr-defined]
    return view


class Limits:
    """Admits a request to its view or refuses it, and renders the refusals that pages raise."""

    def __init__(self, get_response: Handler) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        with reading_with(sender=lambda: request.user.pk):  # a file from a stranger is read more warily
            response = self.get_response(request)
        if isinstance(response, HttpResponse):
            try:
                visit_of(request).hold_memory(len(response.content))
            except RateLimited as error:
                if request.method in _READS:  # any other has had its effect, and must be told so
                    return refusal(request, error)
        return response

    def process_view(self, request: HttpRequest, view: object, *_: object) -> HttpResponseBase | None:
        try:
            _admit(request, getattr(view, "max_request_bytes", MAX_REQUEST_BYTES))
        except SableError as error:
            return refusal(request, error)
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponseBase | None:
        return refusal(request, error) if isinstance(error, SableError) else None


def _admit(request: HttpRequest, limit_bytes: int) -> None:
    # PostgreSQL cannot compare text that holds NUL.
    if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
        raise SableError("invalid_input", "The address holds a NUL character.")
    assert request.resolver_match
    is_large = _receive_body(request, limit_bytes) >= LARGE_BYTES
    visit, is_api = visit_of(request), request.path.startswith("/v1/")
    visit.take_turn()
    if not is_api:  # each route of the API counts its own kind of caller
        count_request(f"pages:{request.user.pk or caller_address(request)}", settings.SABLE_PAGE_RATE)
    if is_large or _is_heavy(request.resolver_match.view_name, request.method in _READS):
        visit.take_heavy_turn(_bearers_account_id(request) if is_api else request.user.pk)


def _bearers_account_id(request: HttpRequest) -> int | None:
    token = tokens.bearer(request.headers.get("authorization", ""))
    return token.account_id if token else None


@cache
def _is_heavy(route: str, only_reads: bool) -> bool:
    patterns = (*settings.SABLE_HEAVY_ROUTES, *(() if only_reads else settings.SABLE_HEAVY_WRITES))
    return any(fnmatchcase(route, pattern) for pattern in patterns)


def _receive_body(request: HttpRequest, limit_bytes: int) -> int:
    """Reads it whole before its request takes a turn, so that a slow sender delays only itself.

    Returns its size. Views then find it in memory, with a Content-Length even if it came in chunks.
    """
    wsgi: Any = request
    length = str(request.META.get("CONTENT_LENGTH") or "")
    if length.isdecimal():
        expected, source = int(length), wsgi._stream
    elif "HTTP_TRANSFER_ENCODING" not in request.META:
        return 0
    elif request.META.get("wsgi.input_terminated"):  # the server decodes chunks, as gunicorn does
        expected, source = 0, request.META["wsgi.input"]
    else:
        raise SableError("length_required", "Send the body with a Content-Length header.", status=411)
    pieces, size = [], 0
    while max(size, expected) <= limit_bytes and (piece := _read(source)):
        visit_of(request).hold_memory(len(piece))
        pieces.append(piece)
        size += len(piece)
    if max(size, expected) > limit_bytes:
        message = f"The request is larger than the limit of {min(limit_bytes, MAX_SUITE_BYTES) // MIB} MiB."
        raise SableError("request_too_large", message, status=413)
    if size < expected:
        raise _broken()
    wsgi._stream, request.META["CONTENT_LENGTH"] = io.BytesIO(b"".join(pieces)), str(size)
    return size


def _read(source: Any) -> bytes:
    try:
        return bytes(source.read(LARGE_BYTES))
    except TimeoutError:
        raise SableError("request_timeout", "The request's body came too slowly.", status=408) from None
    except Exception:  # each server has its own classes for a malformed chunk
        raise _broken() from None


def _broken() -> SableError:
    return SableError("bad_request", "The request's body was cut short, or its chunks are malformed.")
