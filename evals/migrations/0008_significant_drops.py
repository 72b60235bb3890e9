from typing import Any

from django.db import migrations, models


def mark_earlier_drops(apps: Any, schema_editor: Any) -> None:
    """By the rule that those runs were shown under, since their stored test counted cases."""
    runs = apps.get_model("evals", "Run").objects.using(schema_editor.connection.alias)
    lower = runs.filter(regression=True, p_value__lt=0.05).values_list("pk", "fixed", "broken")
    for pk in [pk for pk, fixed, broken in lower.iterator() if len(broken) > len(fixed)]:
        runs.filter(pk=pk).update(is_significant_drop=True)


class Migration(migrations.Migration):
    dependencies = [
        ("evals", "0007_routes_of_runs"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="is_significant_drop",
            field=models.BooleanField(default=False),
        ),
        migrations.RunPython(mark_earlier_drops, migrations.RunPython.noop),
    ]
