import datetime

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("approvals", "0005_subjects_of_details")]

    operations = [
        migrations.AddField(
            "budget", "spent", models.DecimalField(decimal_places=3, default=0, max_digits=15)
        ),
        migrations.AddField(
            "budget",
            "counted_from",
            models.DateTimeField(default=datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)),
        ),
        migrations.AddField(
            "approval", "counted", models.DecimalField(decimal_places=3, default=0, max_digits=15)
        ),
        migrations.AddIndex(
            "approval", models.Index(fields=["budget", "decided_at"], name="by_subject_and_time")
        ),
        migrations.AddIndex(
            "approval", models.Index(fields=["budget", "use", "tool"], name="by_subject_and_use")
        ),
        migrations.CreateModel(
            "Replacement",
            [
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(db_index=True, max_length=64)),
                (
                    "approval",
                    models.ForeignKey(
                        on_delete=models.CASCADE,
                        related_name="replacements",
                        to="approvals.approval",
                    ),
                ),
            ],
        ),
    ]
