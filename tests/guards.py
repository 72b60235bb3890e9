from contextlib import contextmanager

from django.db import connection

from receipts.append_only import TABLES, install_guards


@contextmanager
def guards_lifted():
    """Lets a test rewrite the tables that are append-only."""
    with connection.cursor() as cursor:
        for table in TABLES:
            if connection.vendor == "sqlite":
                cursor.execute(f"DROP TRIGGER IF EXISTS {table}_no_update")
                cursor.execute(f"DROP TRIGGER IF EXISTS {table}_no_delete")
            else:
                cursor.execute(f"DROP TRIGGER IF EXISTS append_only ON {table}")
    try:
        yield
    finally:
        install_guards()
