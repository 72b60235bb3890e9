"""A run's own gate, and its share of the process's calls. The pace of a key is in `pace/`."""

import threading
import time
from collections import Counter
from functools import cache

from catalogue.upstream.messages import UpstreamError
from catalogue.values import MAX_CONCURRENCY
from receipts.gateway.pace.gauge import Gauge
from sable.open_files import allow_files

POLL_S = 0.05
FIRST_CALLS = 48  # of a run whose engine states no concurrency
TIMED_CALLS = 4  # on one key, of runs that assert a latency: a queue of Sable's making would fail them
MOST_CALLS = 512  # of all the runs in a process


@cache
def most_calls() -> int:
    """Each has a thread and a socket. Most files are left for idle connections and the database."""
    return min(MOST_CALLS, allow_files(16 * MOST_CALLS) // 3)


def poll_s(waiting: int) -> float:
    """The more calls are waiting, the less often each wakes."""
    return POLL_S * min(10, 1 + waiting / 32)


class Stopped(Exception):
    """The caller asked to stop while the call was waiting its turn. It has no answer and no cost."""


class Shares:
    """The calls that each run has past its gate. A run's entry changes only under that gate's lock."""

    def __init__(self) -> None:
        self._calls = Counter[Pacer]()

    def count(self, pacer: "Pacer", change: int) -> None:
        self._calls[pacer] += change
        if not self._calls[pacer]:
            del self._calls[pacer]

    def of(self, pacer: "Pacer", total: int) -> int:
        """An equal share, or more while other runs leave theirs unused."""
        runs, spare = max(1, len(self._calls) + (pacer not in self._calls)), total - self._calls.total()
        return max(-(-total // runs), self._calls[pacer] - (-spare // runs))


class Pacer:
    """Keeps a run to its share of calls, and pauses all of it when an engine asks one call to wait."""

    def __init__(
        self,
        concurrency: int | None,
        paused_for_s: float = 0,
        *,
        is_for_chat: bool = False,
        is_timed: bool = False,
    ) -> None:
        self.is_for_chat, self._is_timed = is_for_chat, is_timed and not concurrency
        self._first, self._most = concurrency or FIRST_CALLS, concurrency or MAX_CONCURRENCY
        self._gauge, self._on_key = Gauge(), Shares()  # those of the key that it last called
        self._changed = threading.Condition()
        self._calls = self._waiting = self._retries_due = 0
        self._paused_until = time.monotonic() + paused_for_s

    @property
    def allowed(self) -> int:
        """How many calls it may have in flight, for now."""
        if self._is_timed:
            return self._on_key.of(self, TIMED_CALLS)
        share = self._on_key.of(self, self._gauge.allowed)
        wanted = share if self._gauge.queues else max(share, self._first)
        return min(wanted, self._most, _in_process.of(self, most_calls()))

    @property
    def is_paused(self) -> bool:
        return time.monotonic() < self._paused_until

    def enter(
        self, gauge: Gauge, on_key: Shares, stop: threading.Event, *, is_retry: bool, not_before: float
    ) -> None:
        """Retries go first, since a call has few attempts and its failure fails the run."""
        if is_retry:
            stop.wait(max(0, not_before - time.monotonic()))
        with self._changed:
            self._gauge, self._on_key = gauge, on_key
            self._retries_due += is_retry
            self._waiting += 1
            while not stop.is_set() and (
                self.is_paused or (self._retries_due and not is_retry) or self._calls >= self.allowed
            ):
                self._changed.wait(poll_s(self._waiting))
            self._waiting -= 1
            self._retries_due -= is_retry
            if stop.is_set():
                self._changed.notify()
                raise Stopped
            self._count(on_key, 1)

    def leave(self, on_key: Shares) -> None:
        with self._changed:
            self._count(on_key, -1)

    def slow_down(self, error: UpstreamError, until: float) -> None:
        if error.rate_limited or error.retry_after_s is not None:
            with self._changed:
                self._paused_until = max(self._paused_until, until)

    def _count(self, on_key: Shares, change: int) -> None:
        self._calls += change
        if not self.is_for_chat:
            on_key.count(self, change)
            _in_process.count(self, change)
        if self._waiting and not self.is_paused and (room := self.allowed - self._calls) > 0:
            self._changed.notify(self._waiting if self._retries_due else room)


_in_process = Shares()
