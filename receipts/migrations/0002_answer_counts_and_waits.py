from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("receipts", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="chain",
            name="failed_index",
            field=models.PositiveIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="chain",
            name="failure_message",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="chain",
            name="filtered",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="chain",
            name="prompts_cut",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="chain",
            name="served_models",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="chain",
            name="truncated",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="chain",
            name="waiting",
            field=models.JSONField(null=True),
        ),
    ]
