from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("evals", "0014_twin_revisions"),
    ]

    operations = [
        migrations.AddField(
            model_name="revision",
            name="metric",
            field=models.CharField(default="pass", max_length=10),
        ),
    ]
