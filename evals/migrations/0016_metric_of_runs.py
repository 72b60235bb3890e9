from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("evals", "0015_metric"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="metric",
            field=models.CharField(default="pass", max_length=10),
        ),
        migrations.AddField(
            model_name="run",
            name="points_ppb",
            field=models.PositiveBigIntegerField(default=0),
        ),
    ]
