from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("evals", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="revision",
            name="scorer",
            field=models.CharField(blank=True, max_length=100),
        ),
        migrations.AddField(
            model_name="run",
            name="judge_max_tokens",
            field=models.PositiveIntegerField(default=1024),
        ),
        migrations.AddField(
            model_name="run",
            name="scorer",
            field=models.CharField(default="assertions/1", max_length=100),
        ),
    ]
