import json

from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps


def find_log_entries(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    Policy, Run, KeyEntry = (apps.get_model("arena", name) for name in ("Policy", "Run", "KeyEntry"))
    log = apps.get_model("receipts", "LogEntry").objects.order_by("index").values_list("index", "text")
    policy_ids = {text: pk for pk, text in Policy.objects.values_list("pk", "text")}
    last = -1
    while batch := list(log.filter(index__gt=last)[:1000]):
        for last, text in batch:
            entry = json.loads(text)
            if entry["type"] == "policy.published":
                Policy.objects.filter(pk=policy_ids.get(entry["policy"])).update(log_index=last)
            elif entry["type"] == "run.closed":
                Run.objects.filter(pk=entry["run_id"], closed_log_index=None).update(closed_log_index=last)
            elif entry["type"] == "key.added":
                KeyEntry.objects.create(key_id=entry["key_id"], log_index=last)


def measure_task_lists(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    Policy, TaskList = apps.get_model("arena", "Policy"), apps.get_model("arena", "TaskList")
    for sha256 in list(TaskList.objects.values_list("pk", flat=True)):  # one text in memory at a time
        text = TaskList.objects.get(pk=sha256).canonical_tasks
        Policy.objects.filter(tasks=sha256).update(tasks_bytes=len(text.encode()))


class Migration(migrations.Migration):
    dependencies = [("arena", "0002_samples_and_parameters")]

    operations = [
        migrations.CreateModel(
            name="KeyEntry",
            fields=[
                ("key_id", models.CharField(max_length=16, primary_key=True, serialize=False)),
                ("log_index", models.BigIntegerField()),
            ],
            options={"verbose_name_plural": "key entries"},
        ),
        migrations.AddField(model_name="policy", name="log_index", field=models.BigIntegerField(null=True)),
        migrations.AddField(
            model_name="run", name="closed_log_index", field=models.BigIntegerField(null=True)
        ),
        migrations.AddField(
            model_name="policy", name="tasks_bytes", field=models.PositiveBigIntegerField(default=0)
        ),
        migrations.RunPython(find_log_entries, migrations.RunPython.noop),
        migrations.RunPython(measure_task_lists, migrations.RunPython.noop),
    ]
