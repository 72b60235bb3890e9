"""A config's providers that are programs: `echo`, Python, JavaScript and `exec:`."""

import json
import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from catalogue.upstream.messages import ChatRequest, Completion, Deadline
from catalogue.upstream.transport import MAX_REPLY_BYTES
from evals.content import Task
from evals.guest.applications import Application
from evals.guest.functions import CodeFailed, Function, described
from evals.guest.guests import Guests
from evals.guest.promptfoo.snippets import text_of
from evals.guest.values import vars_of
from evals.suitefiles.promptfoo.code import environment, function_in, with_env
from evals.suitefiles.promptfoo.javascript import stringified, texts_in
from sable.errors import SableError
from sable.limits import MIB

_WORD = re.compile(r""""([^"]*)"|'([^']*)'|([^\s"']+)""")
_COLOUR = re.compile(r"\x1b(?:[@-Z\\-_]|\[[0-?]*[ -/]*[@-~])")
_POLL_S = 0.1
_TELLING_CHARS = 6  # a shorter value is no secret, and would be found in every traceback


class Provider(Application):
    """A subclass gives `respond`, which returns what a provider of promptfoo's does."""

    def __init__(self, name: str, given: Mapping[str, Any], folder: Path, guests: Guests) -> None:
        super().__init__(name)
        self.given, self.folder, self.guests = given, folder, guests
        self.concurrency: int | None = given["concurrency"]
        self.functions: list[Function] = []
        self._last = threading.local()

    @property
    def identity(self) -> dict[str, object]:
        code = [self.guests.load(function).digest for function in self.functions]
        return {"model": self.name, "provider": json.dumps(self.given), "target's code": code}

    def load(self) -> None:
        given = self.given
        try:
            config = {"basePath": str(self.folder.absolute())} | given["config"]
            self.options = with_env({"id": given["id"], "config": config, "env": given["env"]}, given["env"])
        except ValueError as error:
            raise SableError("missing_key", f"{self.name} {error}.") from None
        names = re.findall(r"\benv(?:\.|\[['\"])(\w+)", " ".join(texts_in(dict(given))))
        values = map(str, filter(None, map(environment(given["env"]).get, names)))
        self._secrets = [value for value in values if len(value) >= _TELLING_CHARS]
        for function in self.functions:
            self.guests.load(function)

    def respond(self, prompt: str, context: dict[str, Any], deadline: Deadline) -> Any:
        raise NotImplementedError

    def reply_to(self, request: ChatRequest, task: Task, deadline: Deadline) -> Any:
        if not (given := task.promptfoo):
            raise CodeFailed(f"{self.name} is the config's provider, and cannot be the judge.")
        variables = vars_of(task)
        context = {
            "vars": variables,
            "prompt": given["template"],
            "test": given["test"] | {"vars": variables},
        }
        self._last.response = response = self.respond(given["prompt"], context, deadline)
        if not (isinstance(response, dict) and response.keys() & {"output", "error"}):
            raise CodeFailed(
                f"{self.name} returned {described(response)}, not a mapping with output or error."
            )
        if response.get("error"):
            return {"error": response["error"]}
        return {"output": text_of(response.get("output"), self.name), "cost_usd": response.get("cost")}

    def answer(self, request: ChatRequest, deadline: Deadline) -> Completion:
        """Transforms and checks read the whole response, so it goes along with the text."""
        try:
            completion = super().answer(request, deadline)
        except CodeFailed as error:
            for secret in self._secrets:
                error.traceback = error.traceback.replace(secret, "[hidden]")
            raise
        return replace(completion, choice={**completion.choice, "response": self._last.response})


class Echo(Provider):
    is_free = True

    def respond(self, prompt: str, context: dict[str, Any], deadline: Deadline) -> Any:
        return {"output": prompt, "raw": prompt, "metadata": {}}


class Script(Provider):
    """A Python function, or a JavaScript class with `callApi`."""

    def __init__(self, name: str, given: Mapping[str, Any], folder: Path, guests: Guests) -> None:
        super().__init__(name, given, folder, guests)
        function = function_in(given["id"], folder, "call_api", group=name)
        method = ".callApi" * (function.language == "javascript")
        self.functions = [replace(function, title=name, name=function.name + method)]

    def respond(self, prompt: str, context: dict[str, Any], deadline: Deadline) -> Any:
        [function] = self.functions
        args = (prompt, self.options, context) if function.language == "python" else (prompt, context)
        return self.guests.call(function, *args, optional={"made_with": self.options}, deadline=deadline)


class Command(Provider):
    """It is given the prompt, its options and the test as arguments, and prints its answer."""

    def __init__(self, name: str, given: Mapping[str, Any], folder: Path, guests: Guests) -> None:
        super().__init__(name, given, folder, guests)
        self.concurrency = self.concurrency or 4  # as in promptfoo, since each call is a whole process

    @property
    def identity(self) -> dict[str, object]:
        files = (self.folder / word for word in _words(self.given["id"]))
        code = [repr(file.read_bytes()) for file in files if os.path.isfile(file)]  # noqa: PTH113  # never raises
        return super().identity | {"target's code": code}

    def respond(self, prompt: str, context: dict[str, Any], deadline: Deadline) -> Any:
        command = [*_words(self.options["id"]), prompt, stringified(self.options), stringified(context)]
        try:
            process = subprocess.Popen(
                command,
                cwd=self.options["config"]["basePath"],
                env=environment({}),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", "an argument holds a NUL")
            raise CodeFailed(f"{self.name} could not be started: {cause}.") from None
        with process:
            printed = self._printed_by(process, deadline)
        output, errors = (_COLOUR.sub("", each.decode(errors="replace").strip()) for each in printed)
        if process.returncode or (errors and not output):
            raise CodeFailed(
                f"{self.name} gave no answer, and ended with exit code {process.returncode}.", errors
            )
        return {"output": output}

    def _printed_by(self, process: "subprocess.Popen[bytes]", deadline: Deadline) -> tuple[bytes, bytes]:
        cause = "did not end in time. If it is only slow, raise --timeout"
        while time.monotonic() < deadline():
            try:
                return process.communicate(timeout=_POLL_S)
            except subprocess.TimeoutExpired as so_far:
                if len(so_far.stdout or b"") + len(so_far.stderr or b"") > MAX_REPLY_BYTES:
                    cause = f"printed more than {MAX_REPLY_BYTES // MIB} MiB"
                    break
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
        raise CodeFailed(f"{self.name} {cause}.")


def _words(provider_id: str) -> list[str]:
    return ["".join(found) for found in _WORD.findall(provider_id.removeprefix("exec:"))]
