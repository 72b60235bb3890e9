from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("arena", "0005_count_routes_and_repeats"),
    ]

    operations = [
        migrations.AddField(
            model_name="suite",
            name="is_unreviewed",
            field=models.BooleanField(default=False),
        ),
    ]
