import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("evals", "0012_settings_as_sent"),
    ]

    operations = [
        migrations.AddField(model_name="run", name="call", field=models.JSONField(null=True)),
        migrations.AddField(
            model_name="run",
            name="digests",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="run",
            name="resumes",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="resumed_by",
                to="evals.run",
            ),
        ),
    ]
