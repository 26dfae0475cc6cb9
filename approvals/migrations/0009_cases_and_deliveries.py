import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0008_closed_as"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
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
            name="Case",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("agent", models.CharField(max_length=100)),
                ("subject", models.CharField(blank=True, db_index=True, max_length=200)),
                (
                    "key",
                    models.CharField(
                        help_text="Its subject, or else its conversation's id.", max_length=200
                    ),
                ),
                (
                    "needed_by",
                    models.DateTimeField(help_text="The soonest is listed first.", null=True),
                ),
                (
                    "place",
                    models.CharField(blank=True, help_text="Where help is needed.", max_length=50),
                ),
                (
                    "search_words",
                    models.TextField(blank=True, help_text="They find it, as its subject does."),
                ),
                ("opened_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "has_chat",
                    models.BooleanField(
                        default=False,
                        help_text="The subject's messages go to staff, not to the agent.",
                    ),
                ),
                (
                    "unread_since",
                    models.DateTimeField(help_text="A reply to staff waits since then.", null=True),
                ),
                ("closed_at", models.DateTimeField(db_index=True, null=True)),
                (
                    "claimed_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "closed_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Cause",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "why",
                    models.CharField(
                        help_text="A `Why`, or a plug-in's own reason.", max_length=10
                    ),
                ),
                ("queue", models.CharField(max_length=50)),
                ("run_id", models.UUIDField(null=True)),
                ("conversation_id", models.UUIDField(null=True)),
                ("error", models.TextField(blank=True, help_text="Why the run failed.")),
                (
                    "item",
                    models.CharField(
                        blank=True, help_text="A plug-in's record at fault.", max_length=50
                    ),
                ),
                (
                    "trouble",
                    models.CharField(
                        blank=True, help_text="Its fault, while that lasts.", max_length=50
                    ),
                ),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "approval",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.approval",
                    ),
                ),
                (
                    "case",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="causes",
                        to="approvals.case",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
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
                ("agent", models.CharField(max_length=100)),
                ("subject", models.CharField(db_index=True, max_length=200)),
                (
                    "run_id",
                    models.UUIDField(
                        help_text="The run whose outcome it tells, if any.", null=True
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
            ],
            options={
                "verbose_name_plural": "deliveries",
            },
        ),
        migrations.CreateModel(
            name="Presence",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("approval_id", models.UUIDField(db_index=True)),
                ("seen_at", models.DateTimeField()),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                condition=models.Q(("closed_at", None)),
                fields=["needed_by", "opened_at"],
                name="open_cases",
            ),
        ),
        migrations.AddConstraint(
            model_name="case",
            constraint=models.UniqueConstraint(
                condition=models.Q(("closed_at", None)),
                fields=("key", "agent"),
                name="one_open_case_per_key",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("status", "waiting")),
                fields=["route_id", "topic", "address"],
                name="deliveries_waiting",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["address", "sent_at"], name="deliveries_sent"),
        ),
    ]
