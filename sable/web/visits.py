"""What one request holds in a web process. Threads are plentiful, so these are the bounds.

- A turn, while it is worked on. Heavy requests have turns of their own, and few. Both are waited for.
- A waiting place, while an engine answers its chat call or its run. It needs no turn meanwhile.
- Memory, from the arrival of a large body until the last of a large answer is sent.
"""

import errno
import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache

from django.conf import settings
from django.http import HttpRequest

from sable.background.shares import Parties
from sable.db.connections import release_connection
from sable.limits import KIB, MIB
from sable.web.rates import caller_address
from sable.web.rooms import Place, Room

logger = logging.getLogger(__name__)

LARGE_BYTES = 256 * KIB  # memory is counted in pieces of this size, and anything smaller is free
TURN_WAIT_S = 30
WAITING_PER_THREAD = 5

_rooms, _making_a_room = cache(Room), threading.Lock()


def waiting_places() -> int:
    return int(settings.SABLE_WAITING_CALLERS or WAITING_PER_THREAD * settings.SABLE_WEB_THREADS)


class Visit:
    def __init__(self, request: HttpRequest) -> None:
        self._address = Parties(caller_address(request))
        self._turn: Place | None = None
        self._places: list[Place] = []
        self._waits = False

    def take_turn(self) -> None:
        self._queue(_turns(), self._address, TURN_WAIT_S)

    def take_heavy_turn(self, account_id: int | None) -> None:
        room = _room(settings.SABLE_HEAVY_REQUESTS, "heavy requests under way", "too_many_requests")
        self._queue(room, self._address if account_id is None else Parties(account_id), TURN_WAIT_S)

    def end_turn(self) -> None:
        """Call it before any long wait, so that others can use the turn and the connection."""
        release_connection()
        if turn := self._turn:
            self._turn = None
            turn.give_back()

    @contextmanager
    def about_to_wait(self, account_id: int, engines: Iterable[str]) -> Iterator[Place]:
        """Hold money or open a run in the block, so that a refusal has nothing to undo."""
        room = _room(waiting_places(), "calls and runs being waited for", "too_many_waiting")
        self._places.append(room.enter(Parties(account_id, frozenset(engines))))
        self._waits = True
        yield self._places[-1]
        self.end_turn()

    def in_turns(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        """A stream holds no turn and no connection while its reader reads, so it may keep no cursor open."""
        while True:
            if not self._waits:
                self._queue(_turns(), self._address, None)  # its status has gone out, so it cannot be refused
            try:
                piece = next(pieces, None)
            except Exception:
                # Left to gunicorn, the exception's text would be logged. It hangs up quietly on this one.
                logger.exception("A stream stopped on an error")
                raise ConnectionResetError(errno.ECONNRESET, "The stream stopped") from None
            self.end_turn()
            if piece is None:
                return
            yield piece

    def hold_memory(self, size_bytes: int) -> None:
        if count := size_bytes // LARGE_BYTES:
            pieces = settings.SABLE_TRANSFER_MIB * MIB // LARGE_BYTES
            room = _room(pieces, "large uploads and downloads under way", "too_many_requests")
            # An answer of any size is served, and even the largest must leave room for others.
            self._places.append(room.enter(self._address, count=min(count, pieces // 4)))

    def end(self) -> None:
        self.end_turn()
        while self._places:
            self._places.pop().give_back()

    def _queue(self, room: Room, parties: Parties, wait_s: float | None) -> None:
        self.end_turn()
        self._turn = room.queue(parties, wait_s)


def visit_of(request: HttpRequest) -> Visit:
    """The middleware ends it when the answer has been sent, or the client has gone."""
    if "sable.visit" not in request.META:
        request.META["sable.visit"] = Visit(request)
    visit: Visit = request.META["sable.visit"]
    return visit


def _turns() -> Room:
    return _room(settings.SABLE_WEB_THREADS, "requests under way", "too_many_requests")


def _room(size: int, holds: str, code: str) -> Room:
    with _making_a_room:
        return _rooms(size, holds, code)
