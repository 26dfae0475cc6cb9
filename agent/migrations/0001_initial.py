import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Conversation",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("agent", models.CharField(max_length=100)),
                ("subject", models.CharField(blank=True, db_index=True, max_length=200)),
                ("handed_off", models.BooleanField(default=False)),
                (
                    "asks_consent",
                    models.BooleanField(default=False, help_text="No client vouches for consent."),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "client",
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
            name="Run",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("running", "Running"),
                            ("pending_approval", "Pending Approval"),
                            ("awaiting_traveller", "Awaiting Traveller"),
                            ("completed", "Completed"),
                            ("failed", "Failed"),
                        ],
                        default="running",
                        max_length=20,
                    ),
                ),
                ("reply", models.TextField(blank=True)),
                ("error", models.TextField(blank=True)),
                (
                    "trace",
                    models.JSONField(
                        default=dict, help_text="W3C context of the request that began it."
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "due_at",
                    models.DateTimeField(
                        help_text="There is something for a pass to do.", null=True
                    ),
                ),
                ("lease", models.UUIDField(help_text="The one pass that may write.", null=True)),
                ("lease_until", models.DateTimeField(null=True)),
                ("passes", models.PositiveIntegerField(default=0)),
                ("lost_leases", models.PositiveSmallIntegerField(default=0)),
                ("worked_seconds", models.FloatField(default=0)),
                ("waits_for_model", models.BooleanField(default=False)),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runs",
                        to="agent.conversation",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "speaker",
                    models.CharField(
                        choices=[
                            ("traveller", "Traveller"),
                            (
                                "model",
                                "The model's calls and words. Travellers never see them as they are.",
                            ),
                            ("briefing", "Reads that the runner made itself"),
                            ("preset", "A call that a person chose"),
                            ("reply", "What the traveller was told, written from records"),
                            ("staff", "Staff"),
                        ],
                        max_length=10,
                    ),
                ),
                ("text", models.TextField(blank=True)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "follows",
                    models.BigIntegerField(
                        help_text="The id of the last traveller's message that its pass had read.",
                        null=True,
                    ),
                ),
                (
                    "key",
                    models.CharField(
                        blank=True, help_text="Hash of an idempotency key.", max_length=64
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="messages",
                        to="agent.conversation",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="messages",
                        to="agent.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ToolCall",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("position", models.PositiveSmallIntegerField()),
                ("tool", models.CharField(max_length=200)),
                (
                    "arguments",
                    models.TextField(help_text="As the model wrote them, which may not be JSON."),
                ),
                (
                    "shown",
                    models.CharField(
                        blank=True,
                        help_text="The fingerprint of the quote that its chooser saw.",
                        max_length=64,
                    ),
                ),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("ok", "Ok"),
                            ("error", "Error"),
                            ("refused", "Refused"),
                        ],
                        default="open",
                        max_length=10,
                    ),
                ),
                ("result", models.TextField(blank=True)),
                (
                    "message",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="calls",
                        to="agent.message",
                    ),
                ),
            ],
            options={
                "ordering": ["message_id", "position"],
            },
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="due_runs"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("lease_until__isnull", False)),
                fields=["lease_until"],
                name="leased_runs",
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("finished_at", None)),
                fields=("conversation",),
                name="one_unfinished_run",
            ),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.UniqueConstraint(
                condition=models.Q(("key", ""), _negated=True), fields=("key",), name="sent_once"
            ),
        ),
    ]
