"""A conversation can name the person for whom its agent acts."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agent", "0004_topics_wishes_and_notes"),
    ]

    operations = [
        migrations.AddField(
            model_name="conversation",
            name="on_behalf_of",
            field=models.CharField(blank=True, db_default="", default="", max_length=200),
        ),
    ]
