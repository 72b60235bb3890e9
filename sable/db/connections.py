import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.db import connection, transaction


@contextmanager
def snapshot() -> Iterator[None]:
    """Reads that all see the same moment, and block no writer."""
    if connection.in_atomic_block:
        yield
    elif connection.vendor == "sqlite":
        sqlite: Any = connection
        sqlite.ensure_connection()
        usual, sqlite.transaction_mode = sqlite.transaction_mode, "DEFERRED"
        try:
            with transaction.atomic():
                yield
        finally:
            sqlite.transaction_mode = usual
    else:
        with transaction.atomic():
            with connection.cursor() as cursor:
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield


def share_connections() -> None:
    """Before Django is set up, in a web process: it has far more threads than a database has connections."""
    database = settings.DATABASES["default"]
    # SQLite has no such limit, and a bound would make readers queue behind writers that wait for its lock.
    size = sys.maxsize if "sqlite" in database["ENGINE"] else settings.SABLE_WEB_CONNECTIONS
    database.update(POOL_SIZE=size, CONN_MAX_AGE=0, CONN_HEALTH_CHECKS=False)


def release_connection() -> None:
    """Before a long wait. A pooled connection goes back for others to use; any other is kept."""
    if connection.settings_dict.get("POOL_SIZE") and not connection.in_atomic_block:
        connection.close()
