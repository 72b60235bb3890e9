import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("evals", "0013_resuming"),
    ]

    operations = [
        migrations.AddField(
            model_name="revision",
            name="twin",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.RESTRICT, related_name="+", to="evals.revision"
            ),
        ),
    ]
