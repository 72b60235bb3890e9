"""How many calls an engine serves at once, judged by its answers. Times are on the monotonic clock.

A slow answer proves nothing, since it may just be long. But each answer shows a number that were served:

- If it overtook 30 earlier calls, then 31 were, since a queue keeps its order.
- If it was sent as one of 40, and took twice as long as the quickest answer, then at least 20 were.

Runs may have twice the best recent number in flight. That doubles them each round while the engine keeps up,
and leaves one round waiting if it queues.
"""

import math
from bisect import bisect_left
from typing import NamedTuple

FEWEST_SERVED = 4
FEWEST_ANSWERS_A_ROUND = 16
PROBES, ROUNDS_BETWEEN_PROBES = 4, 16
FAILURES_IN_A_ROW = 3
SHORTEST_SILENCE_S = 0.5


class Sent(NamedTuple):
    number: int
    among: int  # the calls then in flight, with this one
    at: float


class Gauge:
    def __init__(self) -> None:
        self.in_flight: list[int] = []  # their numbers, in order
        self.queues = False
        self._failures = self._last_failed = 0
        self._sent = self._first_probe = self._probes_left = 0
        self._quickest_s, self._slowest_s, self._heard_at = math.inf, 0.0, 0.0
        self._served_last_round = self._served = self._busiest = self._answers = 0

    @property
    def served(self) -> int:
        return max(FEWEST_SERVED, self._served_last_round, self._served)

    @property
    def allowed(self) -> int:
        return max(FEWEST_SERVED, self.served // 2) if self._probes_left else 2 * self.served

    @property
    def room(self) -> float:
        """Until the engine is seen to queue, each run may start as high as it likes."""
        return self.allowed - len(self.in_flight) if self.queues else math.inf

    @property
    def is_down(self) -> bool:
        return self._failures >= FAILURES_IN_A_ROW and not self.in_flight

    def send(self, now: float) -> Sent:
        self._sent += 1
        self._probes_left = max(0, self._probes_left - 1)
        self._heard_at = self._heard_at if self.in_flight else now
        self.in_flight.append(self._sent)
        return Sent(self._sent, len(self.in_flight), now)

    def fail(self, sent: Sent) -> bool:
        """True if the engine seems full: it fails the newest call, after others with no answer between."""
        self._failures, self._last_failed = self._failures + 1, max(self._last_failed, sent.number)
        is_busy = 2 * len(self.in_flight) >= self.served
        return is_busy and self._failures >= FAILURES_IN_A_ROW and self._last_failed == self._sent

    def end(self, sent: Sent, now: float, *, answered: bool) -> None:
        del self.in_flight[overtaken := bisect_left(self.in_flight, sent.number)]
        if not answered:
            return
        took_s = max(now - sent.at, 1e-6)
        self._heard_at, self._slowest_s, self._failures = now, max(self._slowest_s, took_s), 0
        if sent.number < self._first_probe:
            return
        self._quickest_s = min(self._quickest_s, took_s)
        self._served = max(self._served, overtaken + 1, round(sent.among * self._quickest_s / took_s))
        self._busiest, self._answers = max(self._busiest, sent.among), self._answers + 1
        if self._answers >= max(FEWEST_ANSWERS_A_ROUND, self.served):
            self._end_round()

    def notice_silence(self, now: float) -> None:
        """A queue goes on moving. If nothing does, answers have grown longer, and their times start anew."""
        if self.in_flight and now - self._heard_at > max(SHORTEST_SILENCE_S, 4 * self._slowest_s):
            self.queues, self._quickest_s, self._probes_left = False, math.inf, 0

    def _end_round(self) -> None:
        served = max(FEWEST_SERVED, self._served)
        is_due = not self.queues or self._sent >= self._first_probe + ROUNDS_BETWEEN_PROBES * served
        if is_due and served < 0.6 * self._busiest:
            # Calls queue, or all answers have grown longer. A few, sent once the queue is empty, tell which.
            self.queues, self._quickest_s = True, math.inf
            self._first_probe, self._probes_left = self._sent + 1, PROBES
        self._served_last_round = self._served
        self._served = self._busiest = self._answers = 0
