"""The Redis at REDIS_URL, for what processes share besides jobs. Sable must go on working without it."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from django.conf import settings

if TYPE_CHECKING:
    from redis import Redis

logger = logging.getLogger(__name__)

TIMEOUT_S = 1
REST_S = 5


def client() -> "Redis | None":
    """One for all threads, or None with no REDIS_URL. A command that fails or times out is not repeated."""
    return _client(settings.REDIS_URL) if settings.REDIS_URL else None


@cache
def _client(url: str) -> "Redis":
    from redis import Redis  # slow to import

    # Each thread uses one connection at a time, so the threads are the bound.
    return Redis.from_url(
        url, socket_connect_timeout=TIMEOUT_S, socket_timeout=TIMEOUT_S, max_connections=2**31
    )


class Breaker:
    """After a failure, one caller in every REST_S tries again. The others are spared the timeout."""

    def __init__(self, consequence: str) -> None:
        self._consequence = consequence
        self._lock = threading.Lock()
        self._next_try_at: float | None = None

    def allows(self) -> bool:
        with self._lock:
            if self._next_try_at is None:
                return True
            if time.monotonic() < self._next_try_at:
                return False
            self._next_try_at = time.monotonic() + REST_S
            return True

    @contextmanager
    def trying(self) -> Iterator[None]:
        """Logs and swallows the block's failure."""
        try:
            yield
        except Exception as error:
            self._next_try_at = time.monotonic() + REST_S
            # A refused certificate arrives as a mere ConnectionError, raised while handling the cause.
            kinds = dict.fromkeys(type(each).__name__ for each in (error, error.__context__) if each)
            logger.warning("%s (%s)", self._consequence, ", ".join(kinds))
        else:
            self._next_try_at = None
