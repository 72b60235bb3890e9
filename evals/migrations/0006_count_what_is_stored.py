"""The database measures the text itself, so no suite is read into memory. Indexes are filled on first use."""

from datetime import timedelta

from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps
from django.utils import timezone

ROW_BYTES, CASE_BYTES = 4096, 128
SIZED_COLUMNS = ("canonical_tasks", "origins", "system", "extract", "parameters", "options", "changes")


def count_bytes(apps: StateApps, editor: BaseDatabaseSchemaEditor) -> None:
    size = 'length(CAST("{}" AS BLOB))' if editor.connection.vendor == "sqlite" else 'octet_length("{}")'
    texts = " + ".join(size.format(column) for column in SIZED_COLUMNS)
    editor.execute(
        f"""
        INSERT INTO evals_revisionindex
            (revision_id, stored_bytes, has_cases, edition, outline_text, entries_text)
        SELECT
            id, {ROW_BYTES} + {texts} + CASE WHEN canonical_tasks = '' THEN 0 ELSE {CASE_BYTES} * total END,
            canonical_tasks <> '', '', '', ''
        FROM evals_revision
        """
    )
    editor.execute(f"UPDATE evals_savedskill SET stored_bytes = {ROW_BYTES} + {size.format('text')}")


def count_emails(apps: StateApps, editor: BaseDatabaseSchemaEditor) -> None:
    alerts, counted = (apps.get_model("evals", name) for name in ("Alert", "CountedEmail"))
    recent = alerts.objects.filter(created_at__gt=timezone.now() - timedelta(days=1)).exclude(email="")
    counted.objects.bulk_create(
        counted(account_id=account_id, created_at=created_at)
        for account_id, created_at in recent.values_list("suite__account", "created_at")
    )


def forget(apps: StateApps, editor: BaseDatabaseSchemaEditor) -> None:
    for name in ("RevisionIndex", "CountedEmail"):
        apps.get_model("evals", name).objects.all().delete()


class Migration(migrations.Migration):
    dependencies = [("evals", "0005_indexes_and_counters")]

    operations = [
        migrations.RunPython(count_bytes, forget),
        migrations.RunPython(count_emails, migrations.RunPython.noop),
    ]
