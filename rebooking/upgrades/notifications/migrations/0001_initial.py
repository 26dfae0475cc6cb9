import uuid

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("agent", "0001_initial"),
        ("approvals", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Route",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                (
                    "free_at",
                    models.DateTimeField(
                        help_text="When a job's lease, or a pause after failure, ends."
                    ),
                ),
                ("lease", models.UUIDField(null=True)),
                ("failures", models.PositiveIntegerField(default=0, help_text="In a row.")),
            ],
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("route_id", models.UUIDField()),
                (
                    "address",
                    models.CharField(
                        help_text="An email address, or a URL's scheme.", max_length=320
                    ),
                ),
                (
                    "topic",
                    models.PositiveSmallIntegerField(
                        choices=[(1, "Escalation"), (2, "Request"), (3, "Outcome")]
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(db_index=True, default=django.utils.timezone.now),
                ),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("sent", "Sent"),
                            ("needless", "No longer needed"),
                            ("failed", "Given up"),
                        ],
                        default="waiting",
                        max_length=10,
                    ),
                ),
                ("sent_at", models.DateTimeField(null=True)),
                ("error", models.CharField(blank=True, max_length=200, verbose_name="last error")),
                (
                    "approval",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="approvals.approval",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="agent.run",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "deliveries",
                "indexes": [
                    models.Index(
                        condition=models.Q(("status", "waiting")),
                        fields=["route_id", "topic", "address"],
                        name="waiting_deliveries",
                    ),
                    models.Index(fields=["address", "sent_at"], name="sent_to"),
                ],
            },
        ),
    ]
