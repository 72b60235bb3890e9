from collections.abc import Callable
from typing import TypeVar

from django.db.models import Model, QuerySet
from django.http import HttpRequest
from rest_framework.request import Request
from rest_framework.utils.urls import replace_query_param

from sable.api.answers import Paged
from sable.errors import InvalidInput

M = TypeVar("M", bound=Model)
T = TypeVar("T")


def whole_number(request: HttpRequest, name: str, default: int | None = None) -> int:
    text = request.GET.get(name, "")
    if not text and default is not None:
        return default
    if not (text.isascii() and text.isdecimal() and len(text) <= 15):
        raise InvalidInput.at(name, "must be a whole number from 0 up")
    return int(text)


def page(
    request: Request,
    rows: QuerySet[M],
    present: Callable[[M], T],
    *,
    order: str = "-pk",
    size: int = 100,
    cursor: str = "start",
) -> Paged[T]:
    """A list, paged by the unique integer column `order`, so that new rows shift no page."""
    column = order.lstrip("-")
    if request.query_params.get(cursor):
        rows = rows.filter(
            **{f"{column}__{'gte' if column == order else 'lte'}": whole_number(request, cursor)}
        )
    found = list(rows.order_by(order)[: size + 1])
    following = None
    if len(found) > size:
        following = replace_query_param(request.build_absolute_uri(), cursor, getattr(found[size], column))
    return Paged({"data": [present(row) for row in found[:size]], "next": following})
