import select
from typing import Any

import psycopg
from django.db.backends.postgresql import base

from sable.db.backends.pool import Pooled

TRUSTED_S = 1


class DatabaseWrapper(Pooled, base.DatabaseWrapper):
    def chunked_cursor(self) -> Any:
        """`iterator()` reads in batches only in a transaction, such as `snapshot()`.

        Outside one, PgBouncer may send the next fetch to a server connection that has no such cursor.
        """
        return super().chunked_cursor() if self.in_atomic_block else self.cursor()

    def is_alive(self, raw: Any, idle_s: float) -> bool:
        # A server that has hung up leaves the socket readable, so one in steady use needs no round trip.
        watch = select.poll()
        watch.register(raw.fileno(), select.POLLIN)
        if idle_s < TRUSTED_S and not watch.poll(0):
            return True
        try:
            raw.execute("SELECT 1")
        except psycopg.Error:
            return False
        return True

    def is_between_transactions(self, raw: Any) -> bool:
        return bool(raw.info.transaction_status == psycopg.pq.TransactionStatus.IDLE)
