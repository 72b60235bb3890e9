from typing import Any

from django.db import migrations, models
from django.db.models import OuterRef, Subquery


def copy_from_revisions(apps: Any, schema_editor: Any) -> None:
    asked = apps.get_model("evals", "Revision").objects.filter(pk=OuterRef("revision"))
    apps.get_model("evals", "Run").objects.update(
        **{name: Subquery(asked.values(name)) for name in ("max_tokens", "temperature")}
    )


class Migration(migrations.Migration):
    dependencies = [("evals", "0011_keys_of_cases")]

    operations = [
        migrations.AlterField("revision", "max_tokens", models.PositiveIntegerField(null=True)),
        migrations.AlterField("revision", "temperature", models.CharField(blank=True, max_length=40)),
        migrations.AddField(
            "run", "max_tokens", models.PositiveIntegerField(default=0), preserve_default=False
        ),
        migrations.AddField("run", "temperature", models.CharField(blank=True, max_length=40)),
        migrations.RunPython(copy_from_revisions, migrations.RunPython.noop),
    ]
