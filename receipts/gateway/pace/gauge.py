"""How many calls an engine serves at once, judged by its answers. Times are on the monotonic clock.

A slow answer proves nothing, since it may just be long. But each answer shows a number that were served:

- If it overtook 30 earlier calls, then 31 were, since a queue keeps its order.
- If it was sent as one of 40, and took twice as long as calls that did not queue, then 20 were.

Sable takes the highest number that a third of a round's answers support, and allows twice that. This doubles
the calls each round while the engine keeps up, and leaves one round waiting if it queues.
"""

import math
from bisect import bisect_left, insort
from collections import deque
from typing import NamedTuple

FEWEST_SERVED = 4
FEWEST_ANSWERS_A_ROUND = 16
BEST_ONE_IN = 3  # a few answers are not enough, since some calls jump a queue
PROBES, ROUNDS_BETWEEN_PROBES = 4, 16  # calls that are timed when there is no queue
FAILURES_IN_A_ROW = 3
SHORTEST_SILENCE_S = 0.5
ANSWERS_REMEMBERED = 512


class Sent(NamedTuple):
    number: int
    among: int  # the calls then in flight, with this one
    at: float
    is_probe: bool
    answers_before: int


class Gauge:
    def __init__(self) -> None:
        self.in_flight: list[int] = []  # their numbers, in order
        self.queues = self._turns_away = False
        self.answers = self._sent = self._failures = 0
        self._served = self._served_last_round = self._best = self._busiest = self._opened_with = 0
        self._slowest_s = self._heard_at = 0.0
        self._shares: list[float] = []  # of its `among` that each answer of this round showed, in order
        self._answered_at = deque[tuple[int, float]](maxlen=ANSWERS_REMEMBERED)  # with each call's number
        self._probe()

    @property
    def served(self) -> int:
        return max(FEWEST_SERVED, self._served_last_round, self._served)

    @property
    def allowed(self) -> int:
        return max(FEWEST_SERVED, self.served // 2) if self.queues and self._probes_left else 2 * self.served

    @property
    def room(self) -> float:
        """Until the engine is seen to queue, each run may start as high as it likes."""
        return self.allowed - len(self.in_flight) if self.queues else math.inf

    @property
    def is_down(self) -> bool:
        return self._failures >= FAILURES_IN_A_ROW and not self.in_flight

    def moved_up_at(self, sent: Sent) -> float:
        """When a call that was sent before this one was last answered."""
        return max((at for number, at in self._answered_at.copy() if number < sent.number), default=sent.at)

    def send(self, now: float) -> Sent:
        self._sent += 1
        self._probes_left -= (is_probe := self._probes_left > 0)
        self._heard_at = self._heard_at if self.in_flight else now
        self.in_flight.append(self._sent)
        return Sent(self._sent, len(self.in_flight), now, is_probe, self.answers)

    def fail(self, sent: Sent, *, is_retry: bool) -> bool:
        """True if the engine seems full: it works on some calls, and keeps failing new ones and retries."""
        self._failures += 1
        self._turns_away |= self._failures >= FAILURES_IN_A_ROW and (is_retry or sent.number == self._sent)
        return self._turns_away and 2 * len(self.in_flight) >= self.served

    def end(self, sent: Sent, now: float, *, answered: bool) -> None:
        del self.in_flight[overtaken := bisect_left(self.in_flight, sent.number)]
        took_s, is_recent = max(now - sent.at, 1e-6), sent.number > self._probed_after
        if not answered:
            self._probes_left += sent.is_probe and is_recent
            return
        self._answered_at.append((sent.number, now))
        self._heard_at, self._slowest_s = now, max(self._slowest_s, took_s)
        self.answers, self._failures, self._turns_away = self.answers + 1, 0, False
        if self.queues and not is_recent:
            return
        if sent.is_probe and is_recent:
            insort(self._probes_s, took_s)
        # The quickest probe may have been a freak, so the second is the measure.
        shown = max(overtaken + 1, sent.among * min(1, self._probes_s[1] / took_s))
        # Calls that were added during the round must not count in it, or its guess would feed on itself.
        self._opened_with = self._opened_with or len(self.in_flight) + 1
        self._best = max(self._best, round(shown))
        self._busiest = max(self._busiest, min(sent.among, self._opened_with))
        insort(self._shares, shown / sent.among)
        if (answers := len(self._shares)) >= 2 * BEST_ONE_IN:
            self._served = min(self._best, round(self._busiest * self._shares[-1 - answers // BEST_ONE_IN]))
        if answers >= max(FEWEST_ANSWERS_A_ROUND, self.served):
            self._end_round()

    def notice_silence(self, now: float) -> None:
        """A queue goes on moving. If nothing does, answers have grown longer, and are timed anew."""
        is_silent = now - self._heard_at > max(SHORTEST_SILENCE_S, 4 * self._slowest_s)
        if is_silent and self.in_flight and self._served_last_round:
            self.queues = False
            self._probe()

    def _end_round(self) -> None:
        served, self._served_last_round = max(FEWEST_SERVED, self._served), self._served
        is_due = not self.queues or self._sent >= self._probed_after + ROUNDS_BETWEEN_PROBES * served
        if is_due and served < 0.6 * self._busiest:
            # Calls queue, or all answers have grown longer. Probes, sent once the queue is empty, tell which.
            self.queues = True
            self._probe()
        self._shares, self._served, self._best, self._busiest, self._opened_with = [], 0, 0, 0, 0

    def _probe(self) -> None:
        self._probed_after, self._probes_left, self._probes_s = self._sent, PROBES, [math.inf] * 2
