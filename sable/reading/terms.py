"""The terms on which a document is read: whose it is, and how long its patterns may take to compile.

Readers are many calls deep and know nothing of requests, so the terms are kept in the context.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True, slots=True)
class Terms:
    compile_ms: int | None  # None for no bound
    # The account's id, if this is a request. It is asked for late, since the API's views sign a caller in.
    sender: Callable[[], int | None] | None = None
    # The patterns and schemas of the suite that this one replaces, each with its assertion's type.
    stored: Callable[[], frozenset[tuple[str, str]]] = frozenset


_terms: ContextVar[Terms | None] = ContextVar("terms", default=None)


def current_terms() -> Terms:
    if terms := _terms.get():
        return terms
    # A program that only reads files loads no Django, and is no server.
    settings = getattr(sys.modules.get("django.conf"), "settings", None)
    return Terms(settings.SABLE_COMPILE_MS if settings is not None and settings.configured else None)


@contextmanager
def reading_with(**changes: Any) -> Iterator[None]:
    token = _terms.set(replace(current_terms(), **changes))
    try:
        yield
    finally:
        _terms.reset(token)
