"""The caller's own deployment, at SABLE_URL. The token goes there and nowhere else."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import requests

from evals.client.progress import announce
from sable import environment
from sable.background.shutdown import shutting_down
from sable.canonical import compact_json
from sable.errors import Fault, InvalidInput, SableError, Unreachable

DEFAULT_URL = "http://127.0.0.1:8000"
TIMEOUTS_S = (10, 300)  # to connect, and between two bytes: a large suite takes a while to check
LONGEST_BUSY_S = 300


class Server:
    def __init__(self, url: str, token: str) -> None:
        self.url = url
        self._token = token
        self._session = requests.Session()
        self._session.auth = self._authorize  # as a plain header, a ~/.netrc entry would replace it

    @classmethod
    def from_environment(cls) -> "Server":
        url = environment.setting("SABLE_URL", environment.public_url, DEFAULT_URL)
        token = os.environ.get("SABLE_SESSION_TOKEN", "").strip()
        if not re.fullmatch("sess_[!-~]+", token):
            sources = f"{url}/portal/tokens or `sable account NAME --session`"
            advice = f"set it to a session token (sess_…) from {sources}"
            cause = f"an API key cannot run evals; {advice}" if token.startswith("sk-") else advice
            raise InvalidInput.at("SABLE_SESSION_TOKEN", cause)
        return cls(url, token)

    def call(self, method: str, path: str, body: Any = None, **query: str) -> dict[str, Any]:
        with self.open(method, path, body, params=query) as response:
            return self.parse(response.content)

    @contextmanager
    def open(self, method: str, path: str, body: Any, **options: Any) -> Iterator[requests.Response]:
        """A connection that breaks while the block reads from it is `Unreachable` too."""
        data = None if body is None else compact_json(body).encode()
        options["headers"] = {"Content-Type": "application/json", **options.get("headers", {})}
        try:
            with self._send(method, path, data=data, **options) as response:
                if response.status_code >= 300:
                    raise self._refusal(response)
                yield response
        except requests.RequestException as error:
            cause = type(error).__name__
            raise Unreachable(
                f"{self.url} did not answer ({cause}). Check SABLE_URL and its server."
            ) from None

    def parse(self, text: bytes) -> dict[str, Any]:
        try:
            document = json.loads(text)
        except ValueError:
            document = None
        if not isinstance(document, dict):
            raise Unreachable(f"{self.url} did not answer as Sable does. Check SABLE_URL.")
        return document

    def too_old(self) -> SableError:
        return SableError("old_server", f"{self.url} runs too old a release of Sable. Upgrade it.")

    def _send(self, method: str, path: str, **options: Any) -> requests.Response:
        """A site that answers 429 has done nothing, so the request can be sent again."""
        waited_s = 0
        while True:
            response = self._session.request(
                method, self.url + path, timeout=TIMEOUTS_S, allow_redirects=False, **options
            )
            named = response.headers.get("retry-after", "")
            if response.status_code != 429 or not named.isdecimal():
                return response
            wait_s = max(1, int(named))
            if waited_s + wait_s > LONGEST_BUSY_S:
                return response
            refusal = self._refusal(response)
            if not waited_s:
                announce(f"{refusal.message} Trying for up to {LONGEST_BUSY_S // 60} minutes.")
            if shutting_down.wait(wait_s):
                return response
            waited_s += wait_s

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _refusal(self, response: requests.Response) -> SableError:
        status = response.status_code
        if response.is_redirect:
            return Unreachable(f"{self.url} redirects to {response.headers['location']}. Correct SABLE_URL.")
        try:
            error = response.json()["error"]
            code, message = error["code"], error["message"]
        except (ValueError, KeyError, TypeError):
            return Unreachable(f"{self.url} answered HTTP {status}, and not as Sable does. Check SABLE_URL.")
        if status >= 500:
            return Unreachable(f"{self.url} answered HTTP {status}: {message}")
        if status == 405:  # it lacks a route that this release uses
            return self.too_old()
        if status == 401:
            message = f"{self.url} refused SABLE_SESSION_TOKEN. Get a new one at {self.url}/portal/tokens."
        if error.get("faults"):
            return InvalidInput(Fault(fault["place"], fault["cause"]) for fault in error["faults"])
        return SableError(code, message, status=status, param=error.get("param"))
