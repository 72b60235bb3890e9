import json
from contextlib import suppress

from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.exceptions import IrreversibleError
from django.db.migrations.state import StateApps
from django.db.models import Count


def count_routes(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    Run, RouteRecord = apps.get_model("arena", "Run"), apps.get_model("arena", "RouteRecord")
    unrouted = Run.objects.order_by("log_index").values_list("log_index", "contract")
    last = -1
    while batch := list(unrouted.filter(log_index__gt=last)[:1000]):
        by_route: dict[tuple[str, str], list[int]] = {}
        for last, contract in batch:
            with suppress(ValueError, TypeError, KeyError):  # a damaged contract is the audit's to report
                terms = json.loads(contract)
                by_route.setdefault((terms["engine"], terms["upstream_model"]), []).append(last)
        for (engine, upstream_model), indexes in by_route.items():
            Run.objects.filter(log_index__in=indexes).update(engine=engine, upstream_model=upstream_model)
    closed = Run.objects.exclude(ending="").values(
        "suite_id", "runner_id", "model", "engine", "upstream_model"
    )
    RouteRecord.objects.all().delete()
    RouteRecord.objects.bulk_create(
        RouteRecord(**counted) for counted in closed.annotate(attempts=Count("pk"))
    )


def count_distinct_tasks(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    Policy, TaskList = apps.get_model("arena", "Policy"), apps.get_model("arena", "TaskList")
    for sha256 in list(TaskList.objects.values_list("pk", flat=True)):  # one text in memory at a time
        with suppress(ValueError, TypeError, KeyError, AttributeError):  # counted once it is mended
            tasks = json.loads(TaskList.objects.get(pk=sha256).canonical_tasks)
            distinct = len({task.get("request") or task["prompt"] for task in tasks})
            Policy.objects.filter(tasks=sha256).update(distinct_tasks=distinct)


def refuse_to_forget_seals(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    if apps.get_model("arena", "Policy").objects.filter(sealed_until__isnull=False).exists():
        raise IrreversibleError("An older release would publish the sealed tasks, and lose their salt.")


class Migration(migrations.Migration):
    dependencies = [("arena", "0004_seals_and_routes")]
    operations = [
        migrations.RunPython(count_routes, migrations.RunPython.noop),
        migrations.RunPython(count_distinct_tasks, refuse_to_forget_seals),
    ]
