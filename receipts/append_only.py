"""Triggers with which the database itself refuses to change history."""

from itertools import product

from django.db import connection

TABLES = ("receipts_ledgerentry", "receipts_logentry", "receipts_receipt")

_POSTGRESQL_FUNCTION = """
CREATE OR REPLACE FUNCTION sable_refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION USING MESSAGE = TG_TABLE_NAME || ' is append-only', ERRCODE = 'restrict_violation';
END $$
"""


def install_guards(**_: object) -> None:
    tables = sorted(set(TABLES) & set(connection.introspection.table_names()))
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            for table, event in product(tables, ("update", "delete")):
                cursor.execute(
                    f"CREATE TRIGGER IF NOT EXISTS {table}_no_{event} BEFORE {event} ON {table} "
                    f"BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
                )
            return
        # Creating a trigger locks its table, which a start-up beside running workers should not do.
        cursor.execute("SELECT tgrelid::regclass::text FROM pg_trigger WHERE tgname = 'append_only'")
        for table in sorted(set(tables) - {row[0] for row in cursor.fetchall()}):
            trigger = f"CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table}"
            cursor.execute(_POSTGRESQL_FUNCTION)
            cursor.execute(f"{trigger} EXECUTE FUNCTION sable_refuse_change()")
