"""Orders changes to the catalogue, and the publishing of suites that name its models."""

from django.db import transaction

_ADVISORY_KEY = int.from_bytes(b"sablecat")


def lock_catalogue() -> None:
    """Until the caller's transaction ends. It comes before every other lock.

    Row locks would not do: a file and a roster may name the same models in opposite orders, and a row that
    is yet to be added cannot be locked. On SQLite the transaction holds the one write lock already.
    """
    connection = transaction.get_connection()
    assert connection.in_atomic_block
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_ADVISORY_KEY])
