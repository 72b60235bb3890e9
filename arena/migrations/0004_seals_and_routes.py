import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("arena", "0003_log_indexes_and_sizes"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="policy",
            name="distinct_tasks",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="policy",
            name="reveal_log_index",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="policy",
            name="revealed_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="policy",
            name="salt",
            field=models.CharField(blank=True, max_length=64),
        ),
        migrations.AddField(
            model_name="policy",
            name="sealed_until",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="run",
            name="engine",
            field=models.CharField(default="", max_length=100),
        ),
        migrations.AddField(
            model_name="run",
            name="upstream_model",
            field=models.TextField(default=""),
        ),
        migrations.CreateModel(
            name="RouteRecord",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("model", models.CharField(max_length=100)),
                ("engine", models.CharField(max_length=100)),
                ("upstream_model", models.TextField()),
                ("attempts", models.PositiveIntegerField(default=0)),
                (
                    "runner",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "suite",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="route_records",
                        to="arena.suite",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["suite", "runner", "model"], name="arena_route_suite_i_073fbd_idx")
                ],
            },
        ),
    ]
