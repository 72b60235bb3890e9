"""The calls of this process that use one key, and the order in which they go when not all have room."""

import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from weakref import WeakValueDictionary

from django.conf import settings

from catalogue.targets import Endpoint
from catalogue.upstream.messages import UpstreamError
from receipts.gateway.pace import store
from receipts.gateway.pace.gauge import Gauge, Sent
from receipts.gateway.pace.rules import FORGET_AFTER_S, Load, Pace, Rank
from receipts.gateway.pacing import POLL_S, Pacer, Shares, Stopped, most_calls, poll_s
from sable.canonical import sha256_hex
from sable.errors import ErrorClass

REPORT_EVERY_S = 0.25
IDLE_AFTER_S = 2
# Chat waits no longer than this for runs to make room, nor a run for chat. Then it asks the engine anyway.
LONGEST_COURTESY_S = 2


@dataclass(eq=False, slots=True)
class Place:
    """One call's place in line, through all its attempts."""

    account_id: int
    pacer: Pacer
    is_retry: bool = False
    model: str = ""  # as the engine names it
    began_at: float = field(default_factory=time.time)
    queued_at: float = 0
    may_go: threading.Event | None = None  # made only if it has to wait
    sent: Sent | None = None  # a run's latest attempt


class Line:
    """Calls touch only memory, and one thread reports them to the store, many at a time.

    Calls queue their updates for that thread, and never wait for the store. It starts those that must wait.
    """

    def __init__(self, name: str) -> None:
        self._name, self._process = name, secrets.token_hex(8)
        self._lock = threading.Lock()
        self._pace, self._load = Pace(), Load()
        self.gauge, self.shares = Gauge(), Shares()
        self._waiting: set[Place] = set()
        self._retries: set[Place] = set()
        self._served_at: dict[int, float] = {}  # by account
        self._asked_at: dict[str, float] = {}  # by model
        self._news: deque[Callable[[], None]] = deque()
        self._has_news = threading.Event()
        self._answers = 0  # that the store has not heard of
        self._used_at = 0.0
        self._is_reporting = self._was_down = False

    @property
    def is_open(self) -> bool:
        """Whether a call would go at once, as far as this process knows."""
        return self._pace.has_room() and time.time() >= self._pace.paused_until

    def has_set_apart(self, model: str) -> bool:
        return self._pace.is_apart(model, time.time())

    def enter(self, place: Place, stop: threading.Event, on_pause: Callable[[float], None]) -> None:
        """Raises Stopped. `on_pause` is told the seconds left of each wait that the engine has named."""
        self._asked_at[place.model] = time.time()
        self._wake(place)
        may_pass = place.pacer.is_for_chat or not self._waiting
        if may_pass and not self._pace.holds_back(time.time()) and self._send(place):
            self._tell(partial(self._count, place, 1))
            return
        place.queued_at, place.may_go = time.time(), threading.Event()
        self._tell(partial(self._waiting.add, place))
        self._has_news.set()
        announced = 0.0
        while not place.may_go.wait(poll_s(len(self._waiting))):
            if (until := self._pace.paused_until) > max(announced, time.time()):
                on_pause((announced := until) - time.time())
            if stop.is_set() and self._withdraw(place):
                raise Stopped
            self._wake(place)  # in case the thread ended just as this call came

    def leave(self, place: Place, *, answered: bool) -> None:
        if place.sent:
            with _gauging:
                self.gauge.end(place.sent, time.monotonic(), answered=answered)
                _in_flight.discard(place)
                self._was_down |= self.gauge.is_down
        self._tell(partial(self._note_leaving, place, place.is_retry and not answered, answered))

    def slow_down(self, place: Place, error: UpstreamError, wait_s: float) -> None:
        """Called before the refused call leaves."""
        # Some engines say that they are full with a 503, or by dropping the connection.
        is_fault = error.error_class is ErrorClass.UPSTREAM_UNAVAILABLE and not error.rate_limited
        with _gauging:
            is_full = is_fault and place.sent and self.gauge.fail(place.sent, is_retry=place.is_retry)

        def learn(pace: Pace) -> None:
            now = time.time()
            if pace.sets_apart(place.model, now, wait_s, is_retry=place.is_retry):
                return
            if error.rate_limited or is_full:
                sent = None if place.is_retry else place.sent  # a refused retry must bring the pace down
                since = self.gauge.answers - sent.answers_before if sent else 0
                is_retry = place.is_retry and error.rate_limited
                pace.refused(now, now + wait_s, is_retry=is_retry, answered_since=since)
            # A call that is refused twice may be at fault itself, and must not keep the others waiting.
            if error.retry_after_s is not None and not place.is_retry:
                pace.pause(now, now + wait_s)

        if is_full or error.rate_limited or error.retry_after_s is not None:
            with self._lock:
                self._advance(learn)

    def drop_retry(self, place: Place) -> None:
        self._tell(partial(self._retries.discard, place))

    def _send(self, place: Place) -> bool:
        """False if the engine would only queue a run's call, or the process has enough in flight."""
        if place.pacer.is_for_chat:
            return True
        with _gauging:
            if has_room := self._room > 0:
                place.sent = self.gauge.send(time.monotonic())
                _in_flight.add(place)
            return has_room

    @property
    def _room(self) -> float:
        return min(self.gauge.room, most_calls() - len(_in_flight))

    def _tell(self, news: Callable[[], None]) -> None:
        self._news.append(news)
        if self._waiting or self._pace.holds_back(time.time()):
            self._has_news.set()

    def _take_news(self) -> None:
        while self._news:
            self._news.popleft()()

    def _note_leaving(self, place: Place, will_retry: bool, answered: bool) -> None:
        self._count(place, -1)
        self._answers += answered and self._pace.allowed is not None
        if will_retry:
            self._retries.add(place)
        else:
            self._retries.discard(place)

    def _count(self, place: Place, change: int) -> None:
        self._load.calls += change
        self._load.run_calls += 0 if place.pacer.is_for_chat else change
        self._used_at = time.monotonic()

    def _wake(self, place: Place) -> None:
        if self._is_reporting:
            return
        with self._lock:
            if not self._is_reporting:
                if not place.pacer.is_for_chat:  # a run's first calls go all at once, so it asks the others
                    self._advance()
                self._is_reporting = True
                threading.Thread(target=self._report_while_in_use, daemon=True).start()

    def _report_while_in_use(self) -> None:
        while True:
            with _gauging:
                self.gauge.notice_silence(time.monotonic())
            with self._lock:
                self._advance()
                is_busy = self._load.calls or self._waiting or self._retries
                if not is_busy and time.monotonic() > self._used_at + IDLE_AFTER_S:
                    self._is_reporting, self._served_at = False, {}
                    return
            # Another process may make room for those that wait.
            self._has_news.wait(POLL_S / 2 if self._waiting else REPORT_EVERY_S)
            self._has_news.clear()

    def _withdraw(self, place: Place) -> bool:
        with self._lock:
            self._take_news()
            is_waiting = place in self._waiting
            self._waiting.discard(place)
            return is_waiting

    def _advance(self, learn: store.Change | None = None) -> None:
        """Tells the other processes what this one knows, and lets go the calls that then have room."""
        self._take_news()
        ready = sorted((place for place in self._waiting if not place.pacer.is_paused), key=self._rank)
        going: list[Place] = []
        change = partial(self._choose, learn=learn, ready=ready, going=going)
        if shared := store.update(self._name, change):
            self._pace = shared
        else:
            change(self._pace)
        self._answers, self._was_down = 0, False
        for place in filter(self._send, going):
            assert place.may_go is not None
            self._waiting.remove(place)
            self._count(place, 1)
            self._served_at[place.account_id] = time.time()
            place.may_go.set()

    def _choose(self, pace: Pace, learn: store.Change | None, ready: list[Place], going: list[Place]) -> None:
        now, first = time.time(), self._rank(ready[0]) if ready else None
        load = replace(self._load, retries=len(self._retries), first_in_line=first, seen_at=now)
        load.models = [model for model, at in self._asked_at.copy().items() if at > now - FORGET_AFTER_S]
        pace.loads[self._process] = load
        pace.forget_the_past(now)
        for _ in range(self._answers):
            pace.answered(now)
        if self._was_down:  # so the engine was not full, and the limit that its faults set is wrong
            pace.lift()
        if learn:
            learn(pace)
        pace.rise_if_stuck(now)
        going.clear()
        load.first_in_line = None
        for place in ready:
            if not place.pacer.is_for_chat and len(going) >= self._room:
                break
            if self._may_go(place, pace, now):
                going.append(place)
                load.calls += 1
                load.run_calls += not place.pacer.is_for_chat
            elif not load.first_in_line:
                load.first_in_line = self._rank(place)
            elif not place.pacer.is_for_chat:
                break

    def _may_go(self, place: Place, pace: Pace, now: float) -> bool:
        rank = self._rank(place)
        firsts = (load.first_in_line for load in pace.loads.values())
        ahead = sum(first is not None and first < rank for first in firsts)
        has_waited = now > place.queued_at + LONGEST_COURTESY_S
        if place.pacer.is_for_chat:
            return pace.has_room(ahead) or has_waited or not pace.has_run_calls
        only_chat_is_in_the_way = not (ahead or pace.has_run_calls)
        return now >= pace.paused_until and (pace.has_room(ahead) or (has_waited and only_chat_is_in_the_way))

    def _rank(self, place: Place) -> Rank:
        """Chat, whose caller is waiting; then retries; then the accounts in turn, each oldest call first."""
        precedence = 0 if place.pacer.is_for_chat else 1 if place.is_retry else 2
        return [precedence, self._served_at.get(place.account_id, 0), place.began_at]


_gauging = threading.Lock()  # guards every gauge and `_in_flight`
_in_flight: set[Place] = set()  # of runs, on all keys
_lines: WeakValueDictionary[str, Line] = WeakValueDictionary()
_lines_lock = threading.Lock()


def line_for(endpoint: Endpoint) -> Line:
    key = f"{settings.SECRET_KEY} {endpoint.base_url} {endpoint.api_key}"
    line = _line_of(key)
    return (
        _line_of(f"{key} {endpoint.upstream_model}") if line.has_set_apart(endpoint.upstream_model) else line
    )


def _line_of(key: str) -> Line:
    name = sha256_hex(key.encode(errors="replace"))  # it is stored, so it must not give the key away
    if line := _lines.get(name):
        return line
    with _lines_lock:
        return _lines.setdefault(name, Line(name))
