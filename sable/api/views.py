"""The three kinds of /v1 route, by who may call them, and the rendering of their errors."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import APIException, ValidationError
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from sable.accounts import tokens
from sable.accounts.models import Account, Token
from sable.errors import Fault, InvalidInput, SableError
from sable.pages.refusals import not_found, refusal
from sable.web.rates import count_public_request, count_request

_CORS_HEADERS = {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Allow-Headers": "content-type, if-none-match",
    "Access-Control-Allow-Methods": "GET, POST, OPTIONS",
    "Access-Control-Expose-Headers": "etag, retry-after",
}


class BearerToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Account, Token]:
        token = tokens.bearer(request.headers.get("authorization", ""))
        if token is None:
            message = "Send a live token as `Authorization: Bearer …`. The portal issues them."
            raise SableError("invalid_token", message, status=401)
        return token.account, token


class Route(APIView):
    """With its methods' return types, the first three attributes are its entry in the OpenAPI document."""

    body: ClassVar[Any] = None  # the `Body` that reads a POST or PUT, or the type that another reader takes
    query: ClassVar[Mapping[str, Any]] = {}  # a GET's parameters, with their types
    required_query: ClassVar[Mapping[str, Any]] = {}

    permission_classes = ()
    extra_headers: ClassVar[dict[str, str]] = {"Cache-Control": "no-store"}

    @property
    def default_response_headers(self) -> dict[str, str]:
        return {**super().default_response_headers, **self.extra_headers}


class PublicView(Route):
    """Anyone, from any origin."""

    authentication_classes = ()
    # `no-cache` makes a reader revalidate by ETag, so no cache can show an old board as current.
    extra_headers = _CORS_HEADERS | {"Cache-Control": "no-cache"}

    def check_throttles(self, request: Request) -> None:
        count_public_request(request)

    def options(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Response:
        return Response(status=204)


class AccountView(Route):
    """An API key or a session token."""

    authentication_classes = (BearerToken,)

    @property
    def token(self) -> Token:
        assert isinstance(self.request.auth, Token)
        return self.request.auth

    @property
    def account(self) -> Account:
        return self.token.account

    def check_throttles(self, request: Request) -> None:
        count_request(f"account:{self.account.pk}", settings.SABLE_ACCOUNT_RATE)


class SessionView(AccountView):
    """A session token only."""

    def check_permissions(self, request: Request) -> None:
        if self.token.kind != Token.Kind.SESSION:
            message = "This route takes a session token (sess_…), not an API key."
            raise SableError("session_required", message, status=401)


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
