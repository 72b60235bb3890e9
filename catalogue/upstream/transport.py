"""HTTP to an engine: pooled, with no redirects, one overall deadline and a size limit."""

import http.client
import io
import os
import socket
import ssl
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.utils import DEFAULT_CA_BUNDLE_PATH, get_environ_proxies
from urllib3.util import create_urllib3_context

from catalogue.upstream.messages import Deadline, Interrupted, NoEngine, UpstreamError
from sable.limits import MIB

MAX_REPLY_BYTES = 32 * MIB
CONNECT_TIMEOUT_S = 10
POOL_SIZE = 256
DRAIN_S = 1

_NETWORK_ERRORS = (OSError, http.client.HTTPException, urllib3.exceptions.HTTPError)
_BUNDLE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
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

_UNTRUSTED = "Its TLS certificate was refused: {}. To trust a private authority, set SSL_CERT_FILE."
_NO_TLS = "The TLS connection failed. Check whether its address should start with http://."
_PROXY_FAILED = "The proxy failed. Check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY."
_NO_RETRIES = urllib3.Retry(False)

_call = threading.local()
_pools: dict[str, tuple[Any, str]] = {}
_pools_lock = threading.Lock()


class _DeadlineReader(io.RawIOBase):
    """A socket's timeout starts again with every byte, so a trickle would never meet it."""

    def __init__(self, sock: socket.socket) -> None:
        self._socket = sock
        self._stream = sock.makefile("rb", buffering=0)  # keeps the socket open until this is closed

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        while True:
            self._socket.settimeout(_remaining_s())
            try:
                return self._socket.recv_into(buffer)
            except TimeoutError as error:
                if error.errno:  # from the system, whose probes found the connection dead
                    raise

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
    try:
        pool: Any = adapter.get_connection_with_tls_context(request, True, proxies)
    except ValueError:  # the proxy's address is malformed, or of a kind that needs another package
        raise NoEngine(_PROXY_FAILED) from None
    if pool.scheme == "https":  # one context, or each new connection would parse every certificate again
        pool.conn_kw["ssl_context"] = context = _trust()
        if to_proxy := pool.conn_kw.get("proxy_config"):
            pool.conn_kw["proxy_config"] = to_proxy._replace(ssl_context=context)
    pool.ConnectionCls = type("Connection", (pool.ConnectionCls,), {"response_class": _DeadlineResponse})
    pool.conn_kw["socket_options"] = _SOCKET_OPTIONS
    return pool, adapter.request_url(request, proxies)


def _trust() -> ssl.SSLContext:
    """A bundle for requests or curl replaces the usual authorities. OpenSSL's variables add to them."""
    context, bundle = create_urllib3_context(), next(filter(os.environ.get, _BUNDLE_VARIABLES), "")
    if not bundle:
        context.load_verify_locations(DEFAULT_CA_BUNDLE_PATH)
    for variable in filter(os.environ.get, (bundle, "SSL_CERT_FILE", "SSL_CERT_DIR")):
        path = os.environ[variable]
        is_folder = variable == "SSL_CERT_DIR" or Path(path).is_dir()
        try:
            context.load_verify_locations(*((None, path) if is_folder else (path,)))
        except OSError:
            raise NoEngine(f"{variable} does not name a readable file of PEM certificates.") from None
    return context


@contextmanager
def post(
    url: str, headers: Mapping[str, str], body: bytes | None, deadline: Deadline, method: str = "POST"
) -> Iterator[urllib3.HTTPResponse]:
    _call.deadline = deadline
    try:
        pool, path = _pool(url)
        remaining_s = _remaining_s()
        response = pool.urlopen(
            method,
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
        raise _failure(error) from None
    try:
        yield response
    finally:
        if not response.isclosed():
            response.close()  # a connection with unread bytes cannot be used again
        response.release_conn()


def _failure(error: Exception) -> UpstreamError:
    if isinstance(error, urllib3.exceptions.ProxyError):
        return NoEngine(_PROXY_FAILED)
    if isinstance(error, urllib3.exceptions.SSLError):
        if not isinstance(cause := error.args[0], ssl.SSLCertVerificationError):
            return NoEngine(_NO_TLS)
        return NoEngine(_UNTRUSTED.format(cause.verify_message))
    if isinstance(error, urllib3.exceptions.ConnectTimeoutError):  # also refused, or an unknown host
        return NoEngine()
    was_sent = isinstance(error, urllib3.exceptions.ReadTimeoutError)
    return Interrupted(timed_out=was_sent and _is_late())


def _is_late() -> bool:
    # A socket's own timer may fire a moment before the deadline that set it.
    return bool(time.monotonic() >= _call.deadline() - 0.01)


def pieces(response: urllib3.HTTPResponse) -> Iterator[bytes]:
    """The body as it arrives, unpacked. Raises Interrupted."""
    size = 0
    try:
        while piece := response.read1(64 * 1024):
            size += len(piece)
            if size > MAX_REPLY_BYTES:
                raise Interrupted(too_large=True)
            yield piece
    except _NETWORK_ERRORS:
        raise Interrupted(timed_out=_is_late()) from None


def drain(rest: Iterator[bytes]) -> None:
    """Reads what follows a stream's last event, so that its connection can be used again."""
    ends_at = min(_call.deadline(), time.monotonic() + DRAIN_S)
    _call.deadline = lambda: ends_at
    with suppress(Interrupted):
        for _ in rest:
            pass


def _remaining_s() -> float:
    remaining_s: float = _call.deadline() - time.monotonic()
    if remaining_s <= 0:
        raise TimeoutError
    return remaining_s
