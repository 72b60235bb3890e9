"""Places that threads take and give back, shared out as `sable.background.shares` says."""

import threading
from collections import deque
from collections.abc import Callable

from sable.background.shares import Parties, Shares
from sable.errors import RateLimited

RETRY_AFTER_S = 5
LONGEST_LINE = 256  # for one caller


class Room:
    def __init__(self, size: int, holds: str, code: str) -> None:
        """`holds` and `code` go into a refusal."""
        self.size, self._holds, self._code = size, holds, code
        self._shares = Shares(size)
        self._lines: dict[Parties, deque[threading.Event]] = {}  # whoever was served last is at the end
        self._lock = threading.Lock()

    def enter(self, parties: Parties, *, count: int = 1) -> "Place":
        """Takes a place at once, or raises. A caller who may take one may take `count` together."""
        with self._lock:
            if shortage := self._shares.shortage(parties):
                raise self._refusal(shortage)
            for _ in range(count):
                self._shares.take(parties)
        return Place(lambda: self._leave(parties, count))

    def queue(self, parties: Parties, wait_s: float | None) -> "Place":
        """Callers take turns, so one with many requests in line does not delay another's first.

        With no `wait_s` it is never refused.
        """
        admitted = threading.Event()
        with self._lock:
            if not (shortage := self._shares.shortage(parties)):
                self._shares.take(parties)
            elif wait_s is None or len(self._lines.get(parties, ())) < LONGEST_LINE:
                line = self._lines.setdefault(parties, deque())
                line.append(admitted)
            else:
                raise self._refusal(shortage)
        if shortage and not admitted.wait(wait_s):
            with self._lock:
                if not admitted.is_set():
                    line.remove(admitted)
                    if not line:
                        del self._lines[parties]
                    raise self._refusal(shortage)
        return Place(lambda: self._leave(parties, 1))

    def _leave(self, parties: Parties, count: int) -> None:
        with self._lock:
            for _ in range(count):
                self._shares.give_back(parties)
            while due := next((each for each in self._lines if not self._shares.shortage(each)), None):
                line = self._lines.pop(due)
                self._shares.take(due)
                line.popleft().set()
                if line:
                    self._lines[due] = line

    def _refusal(self, shortage: str) -> RateLimited:
        who = {"all": "This site has", "account": "You have", "engine": "This model's engine has"}[shortage]
        return RateLimited(RETRY_AFTER_S, f"{who} too many {self._holds}.", self._code)


class Place:
    """Free again once its taker has called `give_back`, and every thread that it started has ended."""

    def __init__(self, leave: Callable[[], None] = lambda: None) -> None:
        self._leave, self._holders, self._lock = leave, 1, threading.Lock()

    def give_back(self) -> None:
        with self._lock:
            self._holders -= 1
            if self._holders == 0:
                self._leave()

    def start_thread(self, work: Callable[[], None], *, daemon: bool = False) -> None:
        """For work that goes on if the caller hangs up, and would otherwise escape the bound that way."""

        def run() -> None:
            try:
                work()
            finally:
                self.give_back()

        with self._lock:
            self._holders += 1
        try:
            threading.Thread(target=run, daemon=daemon).start()
        except RuntimeError:  # the system has no thread to give
            self.give_back()
            raise
