from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps
from django.db.models import BigIntegerField
from django.db.models.functions import Cast


def count_earlier_points(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Before there were weights, a pass earned all of a task's points and a failure none."""
    runs = apps.get_model("evals", "Run").objects.filter(passed__isnull=False)
    runs.update(points_ppb=Cast("passed", BigIntegerField()) * 1_000_000_000)


class Migration(migrations.Migration):
    dependencies = [("evals", "0016_metric_of_runs")]
    operations = [migrations.RunPython(count_earlier_points, migrations.RunPython.noop)]
