"""The file of `--answers`: a JSON line for each answer, written as it arrives and found by its request."""

import json
import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from catalogue.pricing import Usage
from catalogue.targets import Target
from catalogue.upstream.messages import Completion
from evals.asking.requests import TaskRequest
from evals.runs.resuming import identity_of
from receipts.gateway.calls import Answered
from sable.canonical import compact_json, sha256_hex
from sable.errors import InvalidInput
from sable.reading.faults import quoted

_KEY, _CHECK = "request_sha256", "line_sha256"
_LINES_NAMED = 10
_Case = tuple[str | None, int]  # its variant and its place


class AnswersFile:
    """Only the places of its lines are kept in memory. Lines are only ever added, each by one write."""

    def __init__(self, path: Path, on_fault: Callable[[str], None]) -> None:
        self.path, self.fault = path, ""
        self._on_fault, self._lock = on_fault, threading.Lock()
        self._starts: dict[str, dict[_Case, int]] = {}  # by the request
        self._damaged: list[int] = []
        self._lacks_line_end = False
        try:
            if path.exists():
                self._read()
        except OSError as error:
            raise InvalidInput.at("--answers", f"cannot read {path}: {error.strerror}") from None

    @property
    def warnings(self) -> Iterator[str]:
        for number in self._damaged[:_LINES_NAMED]:
            yield f"{self.path}, line {number} is damaged or was edited, so its answer is not used"
        if (more := len(self._damaged) - _LINES_NAMED) > 0:
            yield f"{self.path} has {more:,} more such lines"

    def find(self, key: str, case: _Case) -> dict[str, Any] | None:
        """Cases that send the same request each get their own answer, and so keep their verdicts."""
        if not (starts := self._starts.get(key)):
            return None
        try:
            with self.path.open("rb") as file:
                file.seek(starts.get(case, next(iter(starts.values()))))
                line = _sound(_parsed(file.readline()))
        except OSError:
            return None
        return line if line and line[_KEY] == key else None  # it may have been replaced meanwhile

    def add(self, line: dict[str, Any]) -> None:
        text = compact_json(line | {_CHECK: _digest(line)}) + "\n"
        with self._lock:
            try:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                with self.path.open("ab") as file:
                    start, self._lacks_line_end = b"\n" * self._lacks_line_end, True
                    file.write(start + text.encode())
                self._lacks_line_end = False
            except OSError as error:
                self.fault = f"Could not write {self.path}: {error.strerror}."
                self._on_fault(f"a failure to write {self.path}")

    def _read(self) -> None:
        if not self.path.is_file():
            raise InvalidInput.at("--answers", f"{self.path} must be a plain file, since it is read back")
        others, start, text = 0, 0, b"\n"
        with self.path.open("rb") as file:
            for number, text in enumerate(file, 1):
                if line := _sound(parsed := _parsed(text)):
                    self._starts.setdefault(line[_KEY], {})[line["variant"], line["index"]] = start
                elif text.strip():
                    self._damaged.append(number)
                    others += isinstance(parsed, dict) and not parsed.keys() & {_KEY, "output"}
                start += len(text)
        self._lacks_line_end = not text.endswith(b"\n")
        if self._damaged and not self._starts and (others or self.path.suffix != ".jsonl"):
            cause = f"{quoted(os.fspath(self.path))} holds something other than answers; choose another file"
            raise InvalidInput.at("--answers", cause)


@dataclass(frozen=True, slots=True)
class RunAnswers:
    """One run's use of the file."""

    file: AnswersFile
    target: Target
    variant: str | None

    def find(self, index: int, request: TaskRequest) -> Answered | None:
        case, sample = divmod(index, request.settings.samples)
        if not (line := self.file.find(self._key(request, sample), (self.variant, case))):
            return None
        choice = {"message": line["message"] | {"content": line["output"]}, "logprobs": None}
        reply = Completion(line["output"], Usage(0, 0), line["finish_reason"], line["served_model"], choice)
        return Answered(reply, line["latency_ms"], line["cost_micro_usd"])

    def keep(self, index: int, request: TaskRequest, answer: Answered) -> None:
        (case, sample), reply = divmod(index, request.settings.samples), answer.completion
        self.file.add(
            {
                "model": self.target.model,
                "variant": self.variant,
                "index": case,
                "id": request.task.id,
                "sample": sample,
                "output": reply.text,
                "message": {k: v for k, v in reply.choice.get("message", {}).items() if k != "content"},
                "finish_reason": reply.finish_reason,
                "served_model": reply.served_model,
                "latency_ms": answer.latency_ms,
                "cost_micro_usd": answer.cost_micro_usd,
                _KEY: self._key(request, sample),
            }
        )

    def _key(self, request: TaskRequest, sample: int) -> str:
        chat = request.chat()
        # Keys are not sorted, since the order of a schema's properties can change an answer.
        return sha256_hex(
            json.dumps([identity_of(self.target), chat.messages, chat.options, chat.max_tokens, sample])
        )


def _parsed(text: bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _sound(line: Any) -> dict[str, Any] | None:
    """An edited answer must not be scored as the model's."""
    if isinstance(line, dict) and line.get(_CHECK) == _digest({k: v for k, v in line.items() if k != _CHECK}):
        return line
    return None


def _digest(line: dict[str, Any]) -> str:
    return sha256_hex(json.dumps(line, sort_keys=True))[:16]
