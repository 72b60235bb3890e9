"""The file of `--answers`: a JSON line for each answer, written as it arrives and found by its request."""

import json
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from catalogue.pricing import Usage
from catalogue.upstream.messages import Completion
from evals.asking.requests import TaskRequest
from evals.runner.plan import Plan
from receipts.gateway.calls import Answered
from sable.canonical import compact_json, sha256_hex
from sable.errors import InvalidInput
from sable.reading.faults import quoted

_KEY, _CHECK = "request_sha256", "line_sha256"
_OPENING = f'{{"{_KEY}'.encode()  # of every line, so that one which was cut short is known too
_LINES_NAMED = 10


class AnswersFile:
    """Only the places of its lines are kept in memory. Lines are only ever added, each by one write."""

    def __init__(self, path: Path, on_fault: Callable[[str], None]) -> None:
        self.path, self.fault = path, ""
        self._on_fault, self._lock = on_fault, threading.Lock()
        self._starts: dict[str, dict[str | None, int]] = {}  # by the request, and then the variant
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

    def find(self, key: str, variant: str | None) -> dict[str, Any] | None:
        """Variants that send the same request each get their own answer, and so keep their verdicts."""
        if not (starts := self._starts.get(key)):
            return None
        try:
            with self.path.open("rb") as file:
                file.seek(starts.get(variant, next(iter(starts.values()))))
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
        has_ours, start, text = False, 0, b"\n"
        with self.path.open("rb") as file:
            for number, text in enumerate(file, 1):
                if line := _sound(_parsed(text)):
                    self._starts.setdefault(line[_KEY], {})[line["variant"]] = start
                elif text.strip():
                    self._damaged.append(number)
                    has_ours |= _KEY.encode() in text or _OPENING.startswith(text.strip())
                start += len(text)
        self._lacks_line_end = not text.endswith(b"\n")
        if self._damaged and not (self._starts or has_ours):
            cause = f"{quoted(os.fspath(self.path))} holds something other than answers; choose another file"
            raise InvalidInput.at("--answers", cause)


class RunAnswers:
    """One run's use of the file."""

    def __init__(self, file: AnswersFile, plan: Plan, variant: str | None) -> None:
        self._file, self._target, self._variant = file, plan.answers.target, variant
        self._questions: list[str] = []  # by the case
        earlier, identity = Counter[str](), self._target.identity
        for index in range(0, plan.total, plan.settings.samples):
            chat = plan.request_for(index).chat()
            # Keys are not sorted, since the order of a schema's properties can change an answer.
            question = sha256_hex(json.dumps([identity, chat.messages, chat.options]))
            # Cases that ask the same must not share an answer, or one would count many times.
            self._questions.append(f"{question} {earlier[question]}")
            earlier[question] += 1

    def find(self, index: int, request: TaskRequest) -> Answered | None:
        line = self._line(index, request, request.max_tokens)
        if not line and request.max_tokens > self._target.max_tokens:
            # As in a run that is resumed with a higher limit, what the default did not cut still stands.
            line = self._line(index, request, self._target.max_tokens)
            line = line if line and line["finish_reason"] != "length" else None
        if not line:
            return None
        choice = {"message": line["message"] | {"content": line["output"]}, "logprobs": None}
        reply = Completion(line["output"], Usage(0, 0), line["finish_reason"], line["served_model"], choice)
        return Answered(reply, line["latency_ms"], line["cost_micro_usd"])

    def keep(self, index: int, request: TaskRequest, answer: Answered) -> None:
        (case, sample), reply = divmod(index, request.settings.samples), answer.completion
        self._file.add(
            {
                _KEY: self._key(index, request, request.max_tokens),
                "model": self._target.model,
                "variant": self._variant,
                "index": case,
                "id": request.task.id,
                "sample": sample,
                "output": reply.text,
                "message": {k: v for k, v in reply.choice.get("message", {}).items() if k != "content"},
                "finish_reason": reply.finish_reason,
                "served_model": reply.served_model,
                "latency_ms": answer.latency_ms,
                "cost_micro_usd": answer.cost_micro_usd,
            }
            | ({} if reply.context is None else {"context": reply.context})
        )

    def _line(self, index: int, request: TaskRequest, limit: int) -> dict[str, Any] | None:
        return self._file.find(self._key(index, request, limit), self._variant)

    def _key(self, index: int, request: TaskRequest, limit: int) -> str:
        case, sample = divmod(index, request.settings.samples)
        return sha256_hex(f"{self._questions[case]} {sample} {limit}")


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
