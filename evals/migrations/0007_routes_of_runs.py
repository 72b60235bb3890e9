from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("evals", "0006_count_what_is_stored"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="engine",
            field=models.CharField(blank=True, max_length=100),
        ),
        migrations.AddField(
            model_name="run",
            name="upstream_model",
            field=models.TextField(blank=True),
        ),
    ]
