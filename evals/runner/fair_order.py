"""Which of the runs that reach a worker go now, so that no account or engine can take all its threads.

A run that has to wait is only remembered here. If the worker dies, the sweep queues it again.
"""

import threading
from dataclasses import dataclass, field

from evals.runner.driver import Assignment
from sable.background.shares import Parties, Shares


@dataclass(frozen=True, slots=True)
class Turn:
    job: str
    run_id: str
    parties: Parties = field(compare=False)
    assignment: Assignment = field(compare=False)


class Turns:
    def __init__(self, size: int) -> None:
        self._lock, self._shares = threading.Lock(), Shares(size)
        self._running: set[Turn] = set()
        self._waiting: dict[Turn, None] = {}  # in the order of their coming

    def begin(self, turn: Turn) -> bool:
        """False if it has to wait, or is under way already."""
        with self._lock:
            if turn in self._running:
                return False
            if self._shares.shortage(turn.parties):
                self._waiting.setdefault(turn)
                return False
            self._take(turn)
            return True

    def end(self, turn: Turn) -> list[Turn]:
        """Begins the waiting turns that now have room, and returns them."""
        with self._lock:
            self._running.remove(turn)
            self._shares.give_back(turn.parties)
            begun = []
            while following := self._next():
                self._take(following)
                begun.append(following)
            return begun

    def is_in_the_way(self, turn: Turn) -> bool:
        """Whether its end would let another begin."""
        with self._lock:
            self._shares.give_back(turn.parties)
            following = self._next()
            self._shares.take(turn.parties)
            return following is not None

    def dismiss(self) -> list[Turn]:
        with self._lock:
            waiting, self._waiting = self._waiting, {}
            return list(waiting)

    def _next(self) -> Turn | None:
        """Of the account that has the fewest under way, the one that came first."""
        possible = (turn for turn in self._waiting if not self._shares.shortage(turn.parties))
        return min(possible, key=lambda turn: self._shares.held_by(turn.parties.account), default=None)

    def _take(self, turn: Turn) -> None:
        self._waiting.pop(turn, None)
        self._running.add(turn)
        self._shares.take(turn.parties)
