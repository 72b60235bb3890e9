"""SQLite, with a line for the threads of one process that want to write.

SQLite's own wait is a sleep and another try, so in a crowd a writer can lose every try until it times out.
"""

import threading
from typing import Any

from django.db import OperationalError
from django.db.backends.sqlite3 import base

from sable.db.backends.pool import WAIT_S, Pooled

_writer = threading.Lock()


class DatabaseWrapper(Pooled, base.DatabaseWrapper):
    _is_the_writer = False

    def is_between_transactions(self, raw: Any) -> bool:
        return not raw.in_transaction

    def _start_transaction_under_autocommit(self) -> None:
        if self.transaction_mode == "IMMEDIATE":  # type: ignore[attr-defined]
            if not _writer.acquire(timeout=WAIT_S):
                raise OperationalError("database is locked")
            self._is_the_writer = True
        try:
            super()._start_transaction_under_autocommit()  # type: ignore[misc]
        except BaseException:
            self._let_the_next_write()
            raise

    def _commit(self) -> None:
        super()._commit()  # type: ignore[misc]
        self._let_the_next_write()  # a failed commit is followed by a rollback

    def _rollback(self) -> None:
        try:
            super()._rollback()  # type: ignore[misc]
        finally:
            self._let_the_next_write()

    def _close(self) -> None:
        try:
            super()._close()
        finally:
            self._let_the_next_write()

    def _let_the_next_write(self) -> None:
        if self._is_the_writer:
            self._is_the_writer = False
            _writer.release()
