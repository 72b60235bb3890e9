"""How a route reads its JSON body: a parser makes a tree of it, and a `Body` checks its fields."""

import json
import math
from collections.abc import Iterable
from typing import IO, Any, ClassVar, NoReturn

from rest_framework import serializers
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

from sable.errors import Fault, InvalidInput
from sable.limits import MAX_NESTING
from sable.reading import documents
from sable.reading.faults import label


class JsonParser(BaseParser):
    """A JSON object with ordinary Python values, within the nesting limit, that encodes back to UTF-8."""

    media_type = "application/json"

    def parse(self, stream: IO[bytes], media_type: str | None = None, parser_context: Any = None) -> Any:
        text = documents.decode_text(stream.read())
        try:
            body = json.loads(text, parse_constant=_refuse_number, parse_float=_finite)
        except ValueError as error:
            raise InvalidInput.at("", f"The body is not JSON: {error}") from None
        except RecursionError:
            raise _too_deep() from None
        if not isinstance(body, dict):
            raise InvalidInput.at("", "The body must be a JSON object.")
        _check_tree(body)
        return body


class SuiteParser(BaseParser):
    """Keeps numbers as they were written, for the suite reader."""

    media_type = "application/json"

    def parse(self, stream: IO[bytes], media_type: str | None = None, parser_context: Any = None) -> Any:
        return documents.parse_json(documents.decode_text(stream.read()))


class AlwaysJson(BaseContentNegotiation):
    """The API speaks JSON whatever the headers say; a view that streams reads Accept itself."""

    def select_parser(self, request: Any, parsers: Iterable[BaseParser]) -> BaseParser:
        return next(iter(parsers))

    def select_renderer(
        self, request: Any, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type


def _refuse_number(text: str) -> NoReturn:
    raise ValueError("a number is not finite")


def _finite(text: str) -> float:
    return float(text) if math.isfinite(float(text)) else _refuse_number(text)


def _too_deep() -> InvalidInput:
    return InvalidInput.at("", f"The body is nested deeper than the limit of {MAX_NESTING} levels.")


def _check_tree(body: dict[str, Any]) -> None:
    level: list[Any] = [body]
    for _depth in range(MAX_NESTING):
        below: list[Any] = []
        for node in level:
            below += [*node, *node.values()] if isinstance(node, dict) else node
        try:
            "".join(item for item in below if isinstance(item, str)).encode()
        except UnicodeEncodeError:
            raise InvalidInput.at("", "The body holds a lone surrogate, which is not text.") from None
        level = [item for item in below if isinstance(item, dict | list)]
        if not level:
            return
    raise _too_deep()


class Body(serializers.Serializer[None]):
    @classmethod
    def read(cls, request: Request) -> dict[str, Any]:
        body = cls(data=request.data)
        body.is_valid(raise_exception=True)
        return dict(body.validated_data)


class StrictBody(Body):
    """Unknown keys are refused, since a misspelt option could cost a whole run."""

    read_only_keys: ClassVar[tuple[str, ...]] = ()  # what the answer adds, so that it can be sent back

    @classmethod
    def read(cls, request: Request) -> dict[str, Any]:
        keys = list(cls().fields)
        if unknown := [key for key in request.data if key not in (*keys, *cls.read_only_keys)]:
            cause = f"unknown key; the keys here are {', '.join(keys)}"
            raise InvalidInput(Fault(label(key), cause) for key in unknown[:20])
        return super().read(request)
