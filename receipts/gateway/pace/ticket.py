"""One call's way through its run's gate and its key's line, attempt after attempt."""

import threading
import time
from collections.abc import Callable

from catalogue.targets import Endpoint
from catalogue.upstream.messages import Deadline, UpstreamError
from receipts.gateway.pace.gauge import Gauge
from receipts.gateway.pace.line import Line, Place, line_for
from receipts.gateway.pacing import Pacer, Stopped

# A call that fails more often may be at fault itself. It then slows only its own run.
SETBACKS_THAT_COUNT = 3
AT_WORK_AFTER_S = 1  # an engine that is down fails its other calls sooner than this


class Ticket:
    def __init__(self, account_id: int, pacer: Pacer) -> None:
        self._pacer, self._place = pacer, Place(account_id, pacer)
        self._line: Line | None = None
        self._setbacks = 0
        # At its first setback: the time, its key's gauge, and the calls that were then in flight.
        self._rivals: tuple[float, Gauge, set[int]] | None = None
        self._was_crowded_out = False

    def enter(
        self, endpoint: Endpoint, stop: threading.Event, not_before: float, on_pause: Callable[[float], None]
    ) -> None:
        """Raises Stopped. `not_before` is on the monotonic clock."""
        if (line := line_for(endpoint)) is not self._line:
            self.close()
            self._line = line
        self._place.model = endpoint.upstream_model
        self._pacer.enter(line.gauge, line.shares, stop, is_retry=self._setbacks > 0, not_before=not_before)
        try:
            line.enter(self._place, stop, on_pause)
        except Stopped:
            self._pacer.leave(line.shares)
            raise

    def deadline(self, at: float, endpoint: Endpoint) -> Deadline:
        """A run's call may be queued, so its time starts again whenever one before it is answered."""
        line, sent = self._line, self._place.sent

        def latest() -> float:
            if not (line and sent) or time.monotonic() < at:
                return at
            return max(at, line.gauge.moved_up_at(sent) + endpoint.timeout_s)

        return latest

    def was_crowded_out(self) -> bool:
        """Asked at each failure: whether the engine has gone on with calls that it had at the first."""
        if self._rivals:
            since, gauge, calls = self._rivals
            is_at_work = time.monotonic() > since + AT_WORK_AFTER_S and not calls.isdisjoint(gauge.in_flight)
            self._was_crowded_out |= is_at_work
        return self._was_crowded_out

    def slow_down(self, error: UpstreamError, until: float) -> None:
        """The call will be tried again then. Called before it leaves."""
        assert self._line is not None
        self._setbacks += 1
        gauge = self._line.gauge
        self._rivals = self._rivals or (time.monotonic(), gauge, set(gauge.in_flight))
        if counts := self._setbacks <= SETBACKS_THAT_COUNT:
            self._line.slow_down(self._place, error, until - time.monotonic())
        self._place.is_retry = counts
        self._pacer.slow_down(error, until)

    def leave(self, *, answered: bool) -> None:
        assert self._line is not None
        self._line.leave(self._place, answered=answered)
        self._pacer.leave(self._line.shares)

    def close(self) -> None:
        if self._line and self._place.is_retry:
            self._line.drop_retry(self._place)
