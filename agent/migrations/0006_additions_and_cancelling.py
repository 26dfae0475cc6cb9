from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agent", "0005_on_behalf_of"),
    ]

    operations = [
        migrations.AddField(
            model_name="message",
            name="additions",
            field=models.TextField(
                blank=True,
                db_default="",
                default="",
                help_text="JSON that a model's server wants back.",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="is_cancelled",
            field=models.BooleanField(
                db_default=False, default=False, help_text="Its client ended it."
            ),
        ),
    ]
