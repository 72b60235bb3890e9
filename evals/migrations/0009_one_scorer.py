import json

from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps


def unpin_variants(apps: StateApps, editor: BaseDatabaseSchemaEditor) -> None:
    """A variant keeps its settings as JSON, where it too could name a scorer."""
    revisions = apps.get_model("evals", "Revision").objects
    indexes = apps.get_model("evals", "RevisionIndex").objects
    for pk, text in list(revisions.filter(changes__contains='"scorer"').values_list("pk", "changes")):
        changes = {key: value for key, value in json.loads(text).items() if key != "scorer"}
        left = json.dumps(changes, ensure_ascii=False, separators=(",", ":")) if changes else ""
        revisions.filter(pk=pk).update(changes=left)
        freed_bytes = len(text.encode()) - len(left.encode())
        indexes.filter(pk=pk).update(stored_bytes=models.F("stored_bytes") - freed_bytes)


class Migration(migrations.Migration):
    dependencies = [("evals", "0008_significant_drops")]

    operations = [
        migrations.RemoveField(model_name="revision", name="scorer"),
        migrations.AlterField(model_name="run", name="scorer", field=models.CharField(max_length=100)),
        migrations.RunPython(unpin_variants, migrations.RunPython.noop),
    ]
