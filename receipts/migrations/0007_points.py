from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("receipts", "0006_resuming"),
    ]

    operations = [
        migrations.AddField(
            model_name="chain",
            name="points_ppb",
            field=models.PositiveBigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="receipt",
            name="points_ppb",
            field=models.PositiveIntegerField(null=True),
        ),
    ]
