"""HTTP to an engine: pooled, with no redirects, one overall deadline and a size limit."""

import http.client
import io
import os
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.utils import get_environ_proxies

from catalogue.upstream.messages import Interrupted, NoEngine, UpstreamError
from sable.limits import MIB

MAX_REPLY_BYTES = 32 * MIB
CONNECT_TIMEOUT_S = 10
POOL_SIZE = 256
DRAIN_S = 1

_NETWORK_ERRORS = (OSError, http.client.HTTPException, urllib3.exceptions.HTTPError)
_NO_CONNECTION = (
    urllib3.exceptions.ConnectTimeoutError,  # a refused connection and an unknown host are kinds of it
    urllib3.exceptions.SSLError,
    urllib3.exceptions.ProxyError,
)
# Probes keep a connection alive in NAT tables while a model thinks, and expose one that has silently died.
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}
_SOCKET_OPTIONS = [
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *(
        (socket.IPPROTO_TCP, getattr(socket, name), n)
        for name, n in _KEEPALIVE.items()
        if hasattr(socket, name)
    ),
]

_NO_RETRIES = urllib3.Retry(False)

_call = threading.local()
_pools: dict[str, tuple[Any, str]] = {}
_pools_lock = threading.Lock()


class _DeadlineReader(io.RawIOBase):
    """A socket's timeout starts again with every byte, so a trickle would never meet it."""

    def __init__(self, sock: socket.socket) -> None:
        self._socket = sock
        self._stream = sock.makefile("rb", buffering=0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        self._socket.settimeout(_remaining_s())
        return self._stream.readinto(buffer)

    def close(self) -> None:
        self._stream.close()
        super().close()


class _DeadlineResponse(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        unbounded, self.fp = self.fp, io.BufferedReader(_DeadlineReader(sock))
        unbounded.close()


def _pool(url: str) -> tuple[Any, str]:
    with _pools_lock:
        return _pools.get(url) or _pools.setdefault(url, _new_pool(url))


def _new_pool(url: str) -> tuple[Any, str]:
    """requests settles proxies and certificates; doing so once an engine saves most of a call's CPU."""
    adapter = HTTPAdapter(pool_maxsize=POOL_SIZE)
    request = requests.Request("POST", url).prepare()
    proxies = get_environ_proxies(url)
    verify = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE") or True
    pool: Any = adapter.get_connection_with_tls_context(request, verify, proxies)
    adapter.cert_verify(pool, url, verify, None)  # type: ignore[no-untyped-call]
    pool.ConnectionCls = type("Connection", (pool.ConnectionCls,), {"response_class": _DeadlineResponse})
    pool.conn_kw["socket_options"] = _SOCKET_OPTIONS
    return pool, adapter.request_url(request, proxies)


@contextmanager
def post(
    url: str, headers: Mapping[str, str], body: bytes, deadline: float
) -> Iterator[urllib3.HTTPResponse]:
    _call.deadline = deadline
    try:
        pool, path = _pool(url)
        remaining_s = _remaining_s()
        response = pool.urlopen(
            "POST",
            path,
            body=body,
            headers=headers,
            timeout=urllib3.Timeout(connect=min(CONNECT_TIMEOUT_S, remaining_s), read=remaining_s),
            retries=_NO_RETRIES,
            redirect=False,  # the key goes only to the catalogue's address
            assert_same_host=False,
            preload_content=False,
        )
    except _NETWORK_ERRORS as error:
        if isinstance(error, urllib3.exceptions.ProtocolError):
            # What cut this connection has likely cut the idle ones too, and each would use up an attempt.
            _pools.pop(url, None)
        raise (NoEngine() if isinstance(error, _NO_CONNECTION) else UpstreamError()) from None
    try:
        yield response
    finally:
        if not response.isclosed():
            response.close()  # a connection with unread bytes cannot be used again
        response.release_conn()


def pieces(response: urllib3.HTTPResponse) -> Iterator[bytes]:
    """The body as it arrives, unpacked. Raises Interrupted."""
    size = 0
    try:
        while piece := response.read1(64 * 1024):
            size += len(piece)
            if size > MAX_REPLY_BYTES:
                raise Interrupted(at_our_limit=True)
            yield piece
    except _NETWORK_ERRORS:
        raise Interrupted(at_our_limit=time.monotonic() >= _call.deadline) from None


def drain(rest: Iterator[bytes]) -> None:
    """Reads what follows a stream's last event, so that its connection can be used again."""
    _call.deadline = min(_call.deadline, time.monotonic() + DRAIN_S)
    with suppress(Interrupted):
        for _ in rest:
            pass


def _remaining_s() -> float:
    remaining_s: float = _call.deadline - time.monotonic()
    if remaining_s <= 0:
        raise TimeoutError
    return remaining_s
