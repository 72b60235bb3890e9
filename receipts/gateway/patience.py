"""How long a run goes on trying an engine, and what it is waiting for meanwhile.

Times are seconds on the wall clock, because a run's wait outlives the process that began it.
"""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from typing_extensions import TypedDict

from sable.api.json_types import Time
from sable.canonical import timestamp


class WaitDocument(TypedDict):
    reason: Literal["rate_limited", "unavailable"]
    engine: str
    since: Time
    next_try_at: Time
    gives_up_at: Time | None
    message: str


@dataclass(frozen=True, slots=True)
class Wait:
    engine: str
    rate_limited: bool
    since: float
    until: float
    gives_up_at: float | None  # None if only the call's own few attempts are left

    def document(self) -> WaitDocument:
        cause = "is limiting the rate of calls" if self.rate_limited else "is not answering"
        limit = (
            f", and keeps trying until {_moment(self.gives_up_at):%H:%M:%S} UTC" if self.gives_up_at else ""
        )
        return {
            "reason": "rate_limited" if self.rate_limited else "unavailable",
            "engine": self.engine,
            "since": timestamp(_moment(self.since)),
            "next_try_at": timestamp(_moment(self.until)),
            "gives_up_at": timestamp(_moment(self.gives_up_at)) if self.gives_up_at else None,
            "message": f"Waiting: the engine {self.engine} {cause}. The run tries again at "
            f"{_moment(self.until):%H:%M:%S} UTC{limit}.",
        }


class Patience:
    """Shared by a run's threads. Its clock starts at a failure, and stops at any answer."""

    def __init__(self, limit_s: float, answered: Iterable[str] = (), wait: Wait | None = None) -> None:
        self._lock = threading.Lock()
        self._limit_s, self._answered, self._wait = limit_s, set(answered), wait
        self._failing_since = wait.since if wait else None
        self._in_flight = 0
        self._call_ended = threading.Condition()

    @property
    def wait(self) -> Wait | None:
        """An answer that was already on its way does not end a wait that the engine asked for."""
        wait = self._wait
        return wait if wait and (self._failing_since or wait.until > time.time()) else None

    @contextmanager
    def calling(self, engine: str) -> Iterator[None]:
        """Around one attempt, which raises unless it is answered."""
        with self._call_ended:
            self._in_flight += 1
        try:
            yield
            self.heard_from(engine)
        finally:
            with self._call_ended:
                self._in_flight -= 1
                self._call_ended.notify_all()

    def is_answering(self, engine: str) -> bool:
        """A refusal comes sooner than an answer, so at a run's start this waits for the calls in flight."""
        with self._call_ended:
            self._call_ended.wait_for(lambda: engine in self._answered or not self._in_flight)
            return engine in self._answered

    def heard_from(self, engine: str) -> None:
        with self._lock:
            self._answered.add(engine)
            self._failing_since = None
            self._wait = self.wait

    def failed(self) -> float:
        """Returns for how long the run has now gone without an answer."""
        with self._lock:
            self._failing_since = self._failing_since or time.time()
            return time.time() - self._failing_since

    def limit_s(self, engine: str, *, is_busy: bool) -> float:
        """0 if the engine has neither answered this run nor seems to be busy, as the address may be wrong."""
        return self._limit_s if is_busy or engine in self._answered else 0

    def held_up(self, engine: str, wait_s: float) -> None:
        """Notes that this run must wait, because the engine told another call on the same key to."""
        self.failed()
        self.begin_wait(engine, wait_s, rate_limited=True, is_patient=self._limit_s > 0)

    def begin_wait(self, engine: str, wait_s: float, *, rate_limited: bool, is_patient: bool) -> None:
        with self._lock:
            now, other = time.time(), self._wait
            since = self._failing_since or now
            if other is None or other.until < now + wait_s:
                gives_up_at = since + self._limit_s if is_patient else None
                self._wait = Wait(engine, rate_limited, since, now + wait_s, gives_up_at)


def wait_in(stored: dict[str, Any] | None) -> WaitDocument | None:
    """From a chain's `waiting`."""
    return Wait(**stored).document() if stored else None


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
