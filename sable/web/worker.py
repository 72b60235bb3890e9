"""Gunicorn's threaded worker, made safe from slow clients.

As it comes, it waits for a client without end on one of a few threads, and lingers over each closing
connection in its main loop. Here every busy connection has a thread, and `visits.py` bounds the work instead.
"""

import errno
import socket
import struct
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from django.conf import settings
from gunicorn import util
from gunicorn.workers.gthread import TConn, ThreadWorker

from sable.background.shares import Parties
from sable.errors import RateLimited
from sable.limits import KIB, MAX_SUITE_BYTES
from sable.open_files import allow_files
from sable.web.rates import subscriber
from sable.web.rooms import Place, Room
from sable.web.visits import waiting_places

SLOWEST_BYTES_A_SECOND = KIB
# In multiples of SABLE_CLIENT_SILENCE_S: how far a sender may fall behind that pace, and a reader's pause.
LAG, READERS_PAUSE = 4, 6
FILES_A_CONNECTION = 4  # its socket, and at worst one to an engine and two of SQLite's


class TooSlow(TimeoutError):
    def __init__(self) -> None:
        super().__init__()
        self.errno = errno.ECONNRESET  # so that gunicorn drops the client, and logs no traceback


class ClientSocket(socket.socket):
    """The kernel keeps its timeouts, since gunicorn resets Python's before each request."""

    def __init__(self, accepted: socket.socket, silence_s: int) -> None:
        super().__init__(accepted.family, accepted.type, accepted.proto, accepted.detach())
        self._lag_s, self._most_lag_s = 0.0, LAG * silence_s
        self.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", silence_s, 0))
        pause_s = READERS_PAUSE * silence_s
        self.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", pause_s, 0))

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        started = time.monotonic()
        try:
            data = super().recv(size, flags)
        except BlockingIOError:
            raise TooSlow from None
        self._lag_s = max(0, self._lag_s + time.monotonic() - started - len(data) / SLOWEST_BYTES_A_SECOND)
        if self._lag_s > self._most_lag_s:
            raise TooSlow
        return data

    def sendall(self, data: Any, flags: int = 0, /) -> None:
        try:
            super().sendall(data, flags)
        except BlockingIOError:
            # A reset frees what the kernel still holds for this reader.
            self.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            raise TooSlow from None


class Connection(TConn):  # type: ignore[misc]
    place: Place

    def close(self, graceful: bool = False) -> None:
        super().close()  # this is the main loop, and `Worker.handle` has done the lingering
        self.place.give_back()


class Worker(ThreadWorker):  # type: ignore[misc]
    def get_thread_pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(sys.maxsize)  # it grows on demand, and `worker_connections` bounds that

    def load_wsgi(self) -> None:
        super().load_wsgi()
        settings.SABLE_WEB_THREADS = self.cfg.threads
        wanted = self.cfg.worker_connections + waiting_places()
        self.worker_connections = allow_files(FILES_A_CONNECTION * wanted) // FILES_A_CONNECTION
        self.max_keepalived = self.worker_connections // 4
        self._connections = Room(self.worker_connections, "connections", "too_many_requests")

    def accept(self, listener: socket.socket) -> None:
        with suppress(BlockingIOError, ConnectionAbortedError):
            accepted, address = listener.accept()
            try:
                place = self._place_for(address)
            except RateLimited:
                accepted.close()
                return
            client = ClientSocket(accepted, settings.SABLE_CLIENT_SILENCE_S)
            connection = Connection(self.cfg, client, address, listener.getsockname())
            connection.place = place
            self.nr_conns += 1
            self.enqueue_req(connection)

    def _place_for(self, address: Any) -> Place:
        if settings.SABLE_PROXY_COUNT or not address:  # every connection is then a proxy's
            return Place()
        return self._connections.enter(Parties(subscriber(address[0])))

    def handle(self, conn: Connection) -> object:
        if not (is_kept := super().handle(conn)):
            # Closing on unread data resets the connection, and a client still sending would miss its refusal.
            util.close_graceful(conn.sock, max_drain=2 * MAX_SUITE_BYTES)
        return is_kept
