from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agent", "0003_reasons_as_values"),
    ]

    operations = [
        migrations.AddField(
            model_name="conversation",
            name="wishes",
            field=models.JSONField(
                db_default={},
                default=dict,
                help_text="What its user is choosing by, in the agent's terms.",
            ),
        ),
        migrations.AddField(
            model_name="message",
            name="is_aside",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="Said or answered while a request waited. No model reads it.",
            ),
        ),
        migrations.AddField(
            model_name="message",
            name="notes",
            field=models.JSONField(
                db_default={}, default=dict, help_text="What the agent's rules keep of this turn."
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="topics",
            field=models.JSONField(
                db_default=[],
                default=list,
                help_text="What its last message was about, likeliest first.",
            ),
        ),
    ]
