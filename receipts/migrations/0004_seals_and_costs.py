from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("receipts", "0003_count_earlier_answers"),
    ]

    operations = [
        migrations.AddField(
            model_name="chain",
            name="judge_cost_micro_usd",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="chain",
            name="sealed",
            field=models.BooleanField(default=False),
        ),
    ]
