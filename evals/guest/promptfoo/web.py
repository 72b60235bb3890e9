"""A config's `http` provider: its request from templates, and its answer through `transformResponse`."""

import json
import re
import threading
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from catalogue.upstream.messages import Deadline
from evals.content import SuiteDraft
from evals.guest.functions import CodeFailed
from evals.guest.guests import Guests
from evals.guest.promptfoo.providers import Provider
from evals.guest.promptfoo.snippets import transform_in
from evals.guest.services import Exchange, name_of
from evals.guest.values import vars_of
from evals.suitefiles.data.jinja import has_tags
from evals.suitefiles.promptfoo.code import environment, unset
from evals.suitefiles.promptfoo.filters import undefined
from evals.suitefiles.promptfoo.javascript import printed, stringified, typed, with_texts
from evals.suitefiles.promptfoo.nunjucks import Nunjucks
from sable.errors import InvalidInput

_NOT_JSON: Any = object()


class WebService(Provider):
    def __init__(self, name: str, given: Mapping[str, Any], folder: Path, guests: Guests) -> None:
        super().__init__(name, given, folder, guests)
        self._config = config = {"transformResponse": given["config"].get("responseParser")} | given["config"]
        keys = filter(config.get, ("transformRequest", "transformResponse"))
        self._transforms = {key: transform_in(config[key], folder, key) for key in keys}
        self.functions = list(self._transforms.values())
        self._known: set[str] = set()  # the variables that some test gives, which are blank in the others
        self._env: dict[str, Any] | None = None
        self._compiled, self._filling = cache(Nunjucks(self._undefined).compile), threading.Lock()

    def check(self, asked: SuiteDraft) -> None:
        self._known.update(name for task in asked.tasks for name in task.vars or ())
        for index, task in enumerate(asked.tasks):
            try:
                if task.promptfoo and task.output is None:
                    self._exchange(task.promptfoo["prompt"], vars_of(task))
            except ValueError as error:
                raise InvalidInput.at(f"{self.name}, for case {index + 1}", str(error)) from None

    def load(self) -> None:
        super().load()
        self._env = environment(self.given["env"])

    def respond(self, prompt: str, context: dict[str, Any], deadline: Deadline) -> Any:
        variables = context["vars"]
        if before := self._transforms.get("transformRequest"):
            sent = self.guests.call(
                before, prompt, variables | {"prompt": prompt}, context, deadline=deadline
            )
        try:
            exchange = self._exchange(prompt, variables, sent if before else prompt)
        except ValueError as error:
            raise CodeFailed(f"The request to {self.name} could not be made.", str(error)) from None
        text, http = exchange.reply(self.name, deadline)
        known = {"raw": text, "metadata": {"http": http}}
        data = None if (data := _parsed(text)) in (_NOT_JSON, 0, "") else data
        if not (after := self._transforms.get("transformResponse")):
            return known | {"output": text if data is None else data}
        made = self.guests.call(after, data, text, {"response": http | {"data": text}}, deadline=deadline)
        is_whole = isinstance(made, dict) and made.keys() & {"output", "error"}
        return known | (made if is_whole else {"output": made})

    def _exchange(self, prompt: str, variables: dict[str, Any], sent: Any = "") -> Exchange:
        """Raises ValueError. Until `load`, it reads no environment, and what it makes is never sent."""
        config, scope = self._config, variables | {"prompt": prompt, "env": self._env or {}}
        body, headers = config["body"], {"user-agent": "sable"}
        if body and config.get("method") != "GET":
            form = "x-www-form-urlencoded" if isinstance(body, str) else "json"
            headers["content-type"] = f"application/{form}"
        for name, value in (config.get("headers") or {}).items():
            headers[name.lower()] = self._filled(printed(value), scope).strip()
        if not all(re.fullmatch(r"[\w.-]+:[ -\xff]*", ":".join(each), re.ASCII) for each in headers.items()):
            raise ValueError("a header is one line of Latin letters")
        url = quote(self._filled(str(config["url"]), scope).partition("#")[0], safe="%/:?=&@!$()*+,;[]")
        if query := {
            k: self._filled(printed(v), scope) for k, v in (config.get("queryParams") or {}).items()
        }:
            url += ("&" if "?" in url else "?") + urlencode(query, safe="*")
        if self._env is not None or not has_tags(str(config["url"])):
            name_of(url)
        # Each address has a pool, and an open connection in each would use up the files.
        if url != config["url"]:
            headers["connection"] = "close"
        method = self._filled(str(config.get("method") or "GET"), scope).upper()
        if method == "GET" or not body:
            return Exchange(url, headers, None, method)
        scope["prompt"] = sent
        if "application/json" in headers.get("content-type", ""):
            body = self._json_body(body, sent, scope)
        elif isinstance(body, str):
            body = self._filled(body, scope).strip()
        else:
            raise ValueError("its body must be a text, since its Content-Type is not application/json")
        content = body if isinstance(body, str) else stringified(typed(body))
        return Exchange(url, headers, content.encode(errors="replace"), method)

    def _json_body(self, body: Any, sent: Any, scope: dict[str, Any]) -> Any:
        if isinstance(body, str) and (parsed := _parsed(body)) is not _NOT_JSON:
            body = parsed
        if isinstance(sent, dict):
            return (body if isinstance(body, dict) else {}) | sent
        if not isinstance(body, str):
            return with_texts(body, lambda template: _unpacked(self._filled(template, scope)))
        if (parsed := _parsed(text := self._filled(body, scope))) is _NOT_JSON and _is_packed(text):
            escaped = {k: stringified(v)[1:-1] if isinstance(v, str) else v for k, v in scope.items()}
            parsed = _parsed(self._filled(body, escaped))
        return text if parsed is _NOT_JSON else parsed

    def _filled(self, template: str, scope: dict[str, Any]) -> str:
        if not has_tags(template):
            return template
        with self._filling:
            return "".join(self._compiled(template).pieces(scope))

    def _undefined(self, name: str) -> str:
        root = re.split(r"\W", name)[0]
        if root == "env":
            return "" if self._env is None else unset(name)
        return "" if root in self._known else undefined(name)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=int)  # which refuses NaN, as JavaScript does
    except (ValueError, RecursionError):
        return _NOT_JSON


def _is_packed(text: str) -> bool:
    return text.lstrip().startswith(("{", "["))


def _unpacked(text: str) -> Any:
    """A text that is a JSON object or list is sent as one, as a chat prompt is."""
    return parsed if _is_packed(text) and (parsed := _parsed(text)) is not _NOT_JSON else text
