"""A body is read whole before its request takes a turn, so that a slow sender delays only itself."""

import io
from typing import Any

from django.http import HttpRequest

from sable.errors import SableError
from sable.limits import MAX_SUITE_BYTES, MIB
from sable.web.visits import LARGE_BYTES, visit_of


def receive_body(request: HttpRequest, limit_bytes: int) -> int:
    """Returns its size. Views then find it in memory, with a Content-Length even if it came in chunks."""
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
