"""Runs calls in turn on one thread for each model.

The caller only waits. So it keeps its deadline through steps that cannot be interrupted (a download, a load,
the reading of a long prompt), and a slow reader never holds up the model.
"""

import codecs
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import TIMEOUT_MAX, Event
from typing import TYPE_CHECKING, Literal

from catalogue.upstream.embedded import store
from catalogue.upstream.embedded.chat_format import CONTEXT_TOKENS, Message, prompt_tokens
from sable.errors import CallFailed, ErrorClass, SableError

if TYPE_CHECKING:
    from catalogue.upstream.embedded.model import Model

logger = logging.getLogger(__name__)

_TOO_LATE = "The embedded model did not answer in time. Try again, or raise the engine's timeout_s."


@dataclass(frozen=True, slots=True)
class Generation:
    text: str = field(repr=False)  # a repr can end up in a log
    prompt_tokens: int
    completion_tokens: int
    finish_reason: Literal["stop", "length"]


class Reply:
    """Built from its tokens' bytes. Text that may be part of a character or a stop sequence is held back."""

    def __init__(self, stop: Sequence[str], on_text: Callable[[str], None]) -> None:
        self.text = ""
        self.token_count = 0
        self.stopped = False
        self._stop = [sequence for sequence in stop if sequence]
        self._on_text = on_text
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._held = ""

    def add_token(self, raw: bytes) -> None:
        self.token_count += 1
        self._held += self._decoder.decode(raw)
        stops = [place for sequence in self._stop if (place := self._held.find(sequence)) >= 0]
        self.stopped = bool(stops)
        self._release(min(stops) if stops else self._certain_length())

    def finish(self) -> None:
        """Releases what waited for a stop sequence that never came. Half a character is dropped."""
        if not self.stopped:
            self._release(len(self._held))

    def _certain_length(self) -> int:
        for place in range(len(self._held)):
            if any(sequence.startswith(self._held[place:]) for sequence in self._stop):
                return place
        return len(self._held)

    def _release(self, length: int) -> None:
        delta, self._held = self._held[:length], self._held[length:]
        if delta:
            self.text += delta
            self._on_text(delta)


@dataclass(frozen=True, slots=True, repr=False)
class _Call:
    messages: Sequence[Message]
    max_tokens: int
    temperature: float
    top_p: float
    stop: Sequence[str]
    deltas: SimpleQueue[str | None] = field(default_factory=SimpleQueue)  # None comes last
    caller_left: Event = field(default_factory=Event)


class _Worker:
    def __init__(self, repo: str, folder: Path) -> None:
        self._repo = repo
        self._folder = folder
        self._model: Model | None = None
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="embedded-model")

    def submit(self, call: _Call) -> Future[Generation]:
        outcome = self._thread.submit(self._run, call)
        outcome.add_done_callback(lambda _: call.deltas.put(None))
        return outcome

    def _run(self, call: _Call) -> Generation:
        self._model = self._model or _load(self._repo, self._folder)
        if call.caller_left.is_set():
            raise CallFailed(ErrorClass.UPSTREAM_UNAVAILABLE, _TOO_LATE)
        return _answer(self._model, call)


_workers: dict[tuple[str, Path], _Worker] = {}


def generate(
    repo: str,
    folder: Path,
    messages: Sequence[Message],
    *,
    max_tokens: int,
    temperature: float,
    top_p: float = 1.0,
    stop: Sequence[str] = (),
    deadline: float,
    on_text: Callable[[str], None] | None = None,
) -> Generation:
    """`deadline` is on `time.monotonic`. `on_text` runs on this thread, and may raise to end the call."""
    if repo not in store.REVISIONS:
        raise CallFailed(ErrorClass.UPSTREAM_REJECTED, store.unknown_model_message(repo))
    if max_tokens < 1 or not (temperature >= 0 and 0 <= top_p <= 1):
        raise CallFailed(ErrorClass.UPSTREAM_REJECTED)
    call = _Call(messages, max_tokens, temperature, top_p, stop)
    # Of two first calls, only one stores its worker. The other worker has started no thread.
    worker = _workers.get((repo, folder)) or _workers.setdefault((repo, folder), _Worker(repo, folder))
    outcome = worker.submit(call)
    try:
        while (delta := _next_delta(call, deadline)) is not None:
            if on_text:
                on_text(delta)
        return outcome.result()
    finally:
        call.caller_left.set()
        outcome.cancel()


def _next_delta(call: _Call, deadline: float) -> str | None:
    remaining_s = deadline - time.monotonic()
    if remaining_s > 0:
        with suppress(Empty):
            return call.deltas.get(timeout=min(remaining_s, TIMEOUT_MAX))
    raise CallFailed(ErrorClass.UPSTREAM_UNAVAILABLE, _TOO_LATE)


def _load(repo: str, folder: Path) -> "Model":
    from catalogue.upstream.embedded.model import Model

    try:
        store.prepare(repo, folder)
        return Model(store.model_path(repo, folder))
    except (SableError, OSError, RuntimeError, ValueError) as error:
        # The cause names paths on the server, so it goes to the operator and not to the caller.
        logger.error("Could not load %s from %s: %s", repo, store.model_path(repo, folder), error)
        message = f"The embedded model {repo} could not be loaded. The server's log says why."
        raise CallFailed(ErrorClass.UPSTREAM_UNAVAILABLE, message) from error


def _answer(model: "Model", call: _Call) -> Generation:
    prompt = prompt_tokens(call.messages, model.tokenize)
    if len(prompt) >= CONTEXT_TOKENS:
        raise CallFailed(ErrorClass.CONTEXT_EXCEEDED)
    reply = Reply(call.stop, call.deltas.put)

    def on_token(raw: bytes) -> bool:
        reply.add_token(raw)
        return reply.stopped or call.caller_left.is_set()

    ended = model.decode(
        prompt,
        max_tokens=min(call.max_tokens, CONTEXT_TOKENS - len(prompt)),
        temperature=call.temperature,
        top_p=call.top_p,
        on_token=on_token,
    )
    reply.finish()
    return Generation(
        reply.text, len(prompt), reply.token_count, "stop" if ended or reply.stopped else "length"
    )
