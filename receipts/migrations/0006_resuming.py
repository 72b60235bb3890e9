from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("receipts", "0005_count_earlier_judges"),
    ]

    operations = [
        migrations.AddField(
            model_name="chain",
            name="cut_early",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="chain",
            name="given_up",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="chain",
            name="given_up_indexes",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="chain",
            name="given_up_micro_usd",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="chain",
            name="passed_over",
            field=models.CharField(blank=True, max_length=30),
        ),
        migrations.AddField(
            model_name="chain",
            name="reused",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="chain",
            name="taken_over",
            field=models.ManyToManyField(related_name="+", to="receipts.receipt"),
        ),
    ]
