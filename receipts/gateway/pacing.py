"""A run's own gate. The pace that it shares with others is in `pace/`."""

import threading
import time

from catalogue.upstream.messages import UpstreamError

POLL_S = 0.05


class Stopped(Exception):
    """The caller asked to stop while the call was waiting its turn. It has no answer and no cost."""


class Pacer:
    """Keeps a run to its concurrency, and pauses all of it when an engine asks one of its calls to wait."""

    def __init__(
        self, concurrency: int | None, paused_for_s: float = 0, *, is_for_chat: bool = False
    ) -> None:
        self.is_for_chat = is_for_chat
        self._changed = threading.Condition()
        self._free = self.allowed = concurrency or 8
        self._retries_due = 0
        self._paused_until = time.monotonic() + paused_for_s

    @property
    def is_paused(self) -> bool:
        return time.monotonic() < self._paused_until

    def enter(self, stop: threading.Event, *, is_retry: bool, not_before: float = 0.0) -> None:
        """Retries go first, since a call has few attempts and its failure fails the run."""
        if is_retry:
            stop.wait(max(0, not_before - time.monotonic()))
        with self._changed:
            self._retries_due += is_retry
            while not stop.is_set() and (
                not self._free or self.is_paused or (self._retries_due and not is_retry)
            ):
                self._changed.wait(POLL_S)
            self._retries_due -= is_retry
            if stop.is_set():
                raise Stopped
            self._free -= 1

    def leave(self) -> None:
        with self._changed:
            self._free += 1
            self._changed.notify_all()

    def slow_down(self, error: UpstreamError, until: float) -> None:
        if error.rate_limited or error.retry_after_s is not None:
            with self._changed:
                self._paused_until = max(self._paused_until, until)
