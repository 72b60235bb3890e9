"""An engine's request to slow down applies to a whole run, not only to the call that heard it."""

import threading
import time

from catalogue.upstream.messages import UpstreamError

_POLL_S = 0.05
_MOST_ROUNDS_A_STEP = 16


class Stopped(Exception):
    """The caller asked to stop while the call was waiting its turn. It has no answer and no cost."""


class Pacer:
    """On a rate limit, falls back to the calls that the engine is serving, then adds one at a time.

    A call has few attempts and its failure fails the run. So retries go first, and the pace never rises
    while one is outstanding: only first attempts test a higher pace.
    """

    def __init__(self, concurrency: int, paused_for_s: float = 0) -> None:
        self._changed = threading.Condition()
        self._most = concurrency
        self._allowed = float(concurrency)
        self._rounds_a_step = 0.5
        self._in_flight = 0
        self._retries = 0  # from when they begin to wait until they leave
        self._retries_due = 0
        self._paused_until = time.monotonic() + paused_for_s

    def enter(self, stop: threading.Event, *, is_retry: bool, not_before: float = 0.0) -> None:
        with self._changed:
            self._retries += is_retry
            while time.monotonic() < not_before and not stop.is_set():
                self._changed.wait(min(_POLL_S, not_before - time.monotonic()))
            self._retries_due += is_retry
            while not stop.is_set() and (self._is_full() or (self._retries_due and not is_retry)):
                self._changed.wait(_POLL_S)
            self._retries_due -= is_retry
            if stop.is_set():
                self._retries -= is_retry
                raise Stopped
            self._in_flight += 1

    def leave(self, *, is_retry: bool, answered: bool) -> None:
        with self._changed:
            self._in_flight -= 1
            self._retries -= is_retry
            if answered and not self._retries:
                self._allowed = min(self._most, self._allowed + 1 / (self._allowed * self._rounds_a_step))
            self._changed.notify_all()

    def slow_down(self, error: UpstreamError, until: float, *, is_retry: bool) -> None:
        """Called before the refused call leaves."""
        with self._changed:
            if error.rate_limited:
                # A refused retry shows that the last step down was too small.
                self._allowed = max(1.0, min(self._allowed, self._in_flight - 1) / (2 if is_retry else 1))
                if time.monotonic() >= self._paused_until:
                    # Each refusal pauses the whole run, so a limit that is met again is tested less often.
                    self._rounds_a_step = min(2 * self._rounds_a_step, _MOST_ROUNDS_A_STEP)
            if error.rate_limited or error.retry_after_s is not None:
                self._paused_until = max(self._paused_until, until)

    def _is_full(self) -> bool:
        return self._in_flight >= int(self._allowed) or time.monotonic() < self._paused_until
