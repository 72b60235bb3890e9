from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("catalogue", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="model",
            name="judge_max_tokens",
            field=models.PositiveIntegerField(blank=True, null=True),
        ),
    ]
