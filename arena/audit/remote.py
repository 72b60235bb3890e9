"""A server, which may redirect, stall, trickle or never stop."""

import http.client
import os
import threading
import time
from concurrent.futures import Future
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple
from urllib.parse import urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.utils import get_environ_proxies

from arena.audit.shapes import MIB, show
from arena.audit.sources import Source
from sable.errors import SableError, Unreachable

SILENCE_S = 30
ANSWER_S = 120
AUDIT_S = 6 * 3600
LONGEST_RETRY_AFTER_S = 120
TRIES = 4

# Nothing is decompressed, so nothing can expand.
_HEADERS = {"Accept-Encoding": "identity", "Cache-Control": "no-cache", "User-Agent": "sable-audit"}


class _Answer(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


class Server(Source):
    def __init__(self, url: str) -> None:
        self.url, self.host = url.rstrip("/"), _host_of(url)
        self.as_of = datetime.now(UTC)
        self._ends = time.monotonic() + AUDIT_S
        # An adapter, unlike a session, keeps no cookies, reads no .netrc and never looks at a redirect.
        self._adapter = HTTPAdapter()
        self._proxies = get_environ_proxies(self.url)

    def fetch(self, path: str, limit_bytes: int) -> bytes | None:
        answer = self._patiently(path, limit_bytes)
        if answer.status in (200, 404):
            return answer.body if answer.status == 200 else None
        message = f"{self.url}{path} answered {answer.status}."
        if location := answer.headers.get("location"):
            message += f" It points to {show(location)}, and an audit follows no redirect."
        raise Unreachable(message)

    def _patiently(self, path: str, limit_bytes: int) -> _Answer:
        for _ in range(TRIES - 1):
            answer = self._in_time(path, limit_bytes)
            asked = answer.headers.get("retry-after", "")
            wait_s = int(asked[:9]) if asked.isascii() and asked.isdecimal() else 1
            if answer.status != 429 or wait_s > LONGEST_RETRY_AFTER_S:
                return answer
            time.sleep(wait_s)
        return self._in_time(path, limit_bytes)

    def _in_time(self, path: str, limit_bytes: int) -> _Answer:
        """On a thread, since a socket's timeout starts again with every byte of a trickle."""
        if time.monotonic() > self._ends:
            raise Unreachable(f"The audit of {self.url} was not over after {AUDIT_S // 3600} hours.")
        outcome: Future[_Answer] = Future()

        def get() -> None:
            try:
                outcome.set_result(self._get(path, limit_bytes))
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=get, daemon=True).start()
        try:
            return outcome.result(ANSWER_S)
        except (TimeoutError, requests.Timeout, urllib3.exceptions.TimeoutError):
            cause = "it took too long"
        except requests.exceptions.SSLError:
            cause = "its TLS certificate or handshake was refused"
        except (OSError, ValueError, http.client.HTTPException, urllib3.exceptions.HTTPError):
            cause = "the connection failed"
        raise Unreachable(f"Could not read {self.url}{path}: {cause}.")

    def _send(self, path: str) -> requests.Response:
        request = requests.Request("GET", self.url + path, headers=_HEADERS).prepare()
        verify = os.environ.get("REQUESTS_CA_BUNDLE") or True
        send = partial(self._adapter.send, request, True, SILENCE_S, verify, proxies=self._proxies)
        try:
            return send()
        except requests.ConnectionError:
            return send()  # a server may close an idle connection just as it is used again

    def _get(self, path: str, limit_bytes: int) -> _Answer:
        with self._send(path) as response:
            headers, body = dict(response.headers.lower_items()), bytearray()
            if response.status_code == 200 and headers.get("content-encoding", "identity") != "identity":
                raise Unreachable(f"{self.url}{path} came compressed, though it was asked for plain.")
            while response.status_code == 200 and len(body) <= limit_bytes:
                if not (piece := response.raw.read1(MIB, decode_content=False)):
                    break
                body += piece
            return _Answer(response.status_code, headers, bytes(body))


def _host_of(url: str) -> str:
    try:
        parts = urlsplit(url)
        requests.Request("GET", url).prepare()
        if parts.scheme in ("http", "https") and parts.hostname and not {"?", "#", "@"} & set(url):
            return parts.hostname
    except ValueError:
        pass
    raise SableError("invalid_input", "Give the server's own address, such as https://sable.example.org.")
