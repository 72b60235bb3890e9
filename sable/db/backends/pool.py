"""Connections that a web process's many threads borrow in turn.

Django's own pool connects in the background. While the database is down every request would wait out its
timeout, and after a restart it backs off for seconds between stale connections. Here the borrower connects,
so it fails at once and recovers at once.
"""

import threading
import time
import weakref
from collections import deque
from functools import cache
from typing import TYPE_CHECKING, Any

from django.db import OperationalError

if TYPE_CHECKING:
    from django.db.backends.base.base import BaseDatabaseWrapper as _Wrapper
else:
    _Wrapper = object

WAIT_S = 30
IDLE_S = 60


class Pool:
    def __init__(self, size: int) -> None:
        self.permits = threading.Semaphore(size)
        self._idle = deque[tuple[Any, float]]()  # with the time of return; the newest is on the right
        self._lock = threading.Lock()

    def take_idle(self) -> tuple[Any, float] | None:
        """The newest idle connection and its idle time. Taking the newest lets spare ones expire."""
        with self._lock:
            now = time.monotonic()
            while self._idle and now - self._idle[0][1] > IDLE_S:
                self._idle.popleft()[0].close()
            if not self._idle:
                return None
            raw, since = self._idle.pop()
            return raw, now - since

    def keep(self, raw: Any) -> None:
        with self._lock:
            self._idle.append((raw, time.monotonic()))


_pool_of_size = cache(Pool)
_making_a_pool = threading.Lock()


class Pooled(_Wrapper):
    """With a POOL_SIZE in the database's settings, to connect is to borrow and to close is to give back."""

    def is_alive(self, raw: Any, idle_s: float) -> bool:
        return True

    def is_between_transactions(self, raw: Any) -> bool:
        raise NotImplementedError

    def get_new_connection(self, conn_params: Any) -> Any:
        if not (size := self.settings_dict.get("POOL_SIZE")):
            return super().get_new_connection(conn_params)
        with _making_a_pool:
            self._pool = _pool_of_size(size)
        if not self._pool.permits.acquire(timeout=WAIT_S):
            raise OperationalError(f"No connection came free in {WAIT_S} s")
        # A thread that ends without closing its connection must not take the permit with it.
        self._release_permit = weakref.finalize(self, self._pool.permits.release)
        try:
            while idle := self._pool.take_idle():
                if self.is_alive(*idle):
                    return idle[0]
                idle[0].close()
            return super().get_new_connection(conn_params)
        except BaseException:
            self._release_permit()
            raise

    def _close(self) -> None:
        if not hasattr(self, "_pool"):
            return super()._close()  # type: ignore[misc,no-any-return]
        try:
            if not self.in_atomic_block and self.is_between_transactions(self.connection):
                return self._pool.keep(self.connection)
            return super()._close()  # type: ignore[misc,no-any-return]
        finally:
            self._release_permit()
