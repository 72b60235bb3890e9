from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("evals", "0010_sources_and_provisional_runs"),
    ]

    operations = [
        migrations.AddField(
            model_name="revision",
            name="case_keys",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="revision",
            name="variant_keys",
            field=models.TextField(blank=True),
        ),
    ]
