from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps
from django.db.models import BigIntegerField
from django.db.models.functions import Cast


def count_earlier_points(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """Before there were weights, a pass earned all of a task's points and a failure none."""
    chains = apps.get_model("receipts", "Chain").objects
    chains.update(points_ppb=Cast("passed", BigIntegerField()) * 1_000_000_000)


class Migration(migrations.Migration):
    dependencies = [("receipts", "0007_points")]
    operations = [migrations.RunPython(count_earlier_points, migrations.RunPython.noop)]
