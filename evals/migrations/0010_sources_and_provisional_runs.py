from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("evals", "0009_one_scorer"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="is_provisional",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="suite",
            name="source",
            field=models.TextField(blank=True),
        ),
    ]
