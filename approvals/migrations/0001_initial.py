import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import approvals.models.people


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("nonce", models.UUIDField(default=uuid.uuid4)),
                ("at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("action", models.CharField(max_length=50)),
                (
                    "actor",
                    models.CharField(
                        help_text="The kind of actor, never a person's name.", max_length=120
                    ),
                ),
                ("approval_id", models.UUIDField(db_index=True, null=True)),
                ("run_id", models.UUIDField(db_index=True, null=True)),
                ("subject", models.CharField(blank=True, max_length=200)),
                ("tool", models.CharField(blank=True, max_length=200)),
                ("outcome", models.CharField(blank=True, max_length=10)),
                ("amount", models.DecimalField(decimal_places=3, max_digits=15, null=True)),
                ("currency", models.CharField(blank=True, max_length=3)),
                (
                    "data",
                    models.TextField(help_text="JSON: the exact arguments and the figures shown."),
                ),
                ("trace_id", models.CharField(blank=True, max_length=32)),
                ("detail_digest", models.CharField(blank=True, max_length=64)),
                ("signature", models.CharField(max_length=64)),
                (
                    "user",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "audit entries",
            },
        ),
        migrations.CreateModel(
            name="AuditSeal",
            fields=[
                ("number", models.PositiveBigIntegerField(primary_key=True, serialize=False)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("entry_ids", models.JSONField()),
                (
                    "last_id",
                    models.BigIntegerField(help_text="The highest entry id chained so far."),
                ),
                (
                    "gaps",
                    models.JSONField(
                        help_text="Lower ids that may yet commit: first, last, when noticed."
                    ),
                ),
                ("digest", models.CharField(max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name="Member",
            fields=[
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="member",
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("roles", models.JSONField(blank=True, default=list)),
                (
                    "queues",
                    models.JSONField(blank=True, default=approvals.models.people.default_queues),
                ),
                (
                    "ceiling",
                    models.DecimalField(
                        blank=True,
                        decimal_places=3,
                        help_text="The most that they may approve at once. Empty means no ceiling.",
                        max_digits=15,
                        null=True,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="AuditDetail",
            fields=[
                (
                    "entry",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="detail",
                        serialize=False,
                        to="approvals.auditentry",
                    ),
                ),
                ("note", models.TextField(blank=True)),
                ("address", models.CharField(blank=True, max_length=64)),
                ("user_agent", models.TextField(blank=True)),
            ],
        ),
        migrations.CreateModel(
            name="Budget",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("agent", models.CharField(max_length=100)),
                ("subject", models.CharField(max_length=200)),
                ("frozen", models.BooleanField(default=False, help_text="A rejection stands.")),
                (
                    "calls",
                    models.PositiveIntegerField(
                        default=0, help_text="The first has no history to read."
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("agent", "subject"), name="one_budget_per_subject"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Control",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("pauses", models.BooleanField(default=False)),
                ("limit", models.DecimalField(decimal_places=3, max_digits=15, null=True)),
                ("deadline_seconds", models.FloatField(null=True)),
                ("cap", models.DecimalField(decimal_places=3, max_digits=15, null=True)),
                ("reserved", models.DecimalField(decimal_places=3, default=0, max_digits=15)),
                ("starts_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ends_at", models.DateTimeField(null=True)),
                (
                    "set_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Approval",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("agent", models.CharField(max_length=100)),
                ("tool", models.CharField(max_length=200)),
                ("arguments", models.JSONField()),
                ("call_id", models.UUIDField()),
                ("revision", models.PositiveSmallIntegerField(default=0)),
                ("run_id", models.UUIDField(db_index=True, null=True)),
                ("requested_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("subject", models.CharField(db_index=True, max_length=200)),
                ("amount", models.DecimalField(decimal_places=3, max_digits=15, null=True)),
                ("currency", models.CharField(max_length=3)),
                ("facts", models.JSONField()),
                ("evidence", models.JSONField()),
                ("replaces", models.JSONField()),
                ("latest", models.DateTimeField(null=True)),
                ("offer_id", models.CharField(blank=True, max_length=200)),
                ("concern", models.TextField(blank=True)),
                ("rule", models.CharField(max_length=30)),
                ("reason", models.TextField()),
                ("limit", models.DecimalField(decimal_places=3, max_digits=15)),
                ("queue", models.CharField(max_length=50)),
                ("needs_two", models.BooleanField(default=False)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("consent", "Consent"),
                            ("review", "Review"),
                            ("question", "Question"),
                            ("plan", "Plan"),
                        ],
                        default="review",
                        max_length=10,
                    ),
                ),
                ("asks_consent", models.BooleanField(default=False)),
                ("consented", models.BooleanField(default=False)),
                ("waiting_since", models.DateTimeField(null=True)),
                ("expires_at", models.DateTimeField(null=True)),
                ("extensions", models.PositiveSmallIntegerField(default=0)),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("auto", "Auto"),
                            ("approved", "Approved"),
                            ("rejected", "Rejected"),
                            ("expired", "Expired"),
                            ("modified", "Modified"),
                            ("withdrawn", "Withdrawn"),
                        ],
                        default="pending",
                        max_length=10,
                    ),
                ),
                ("decided_at", models.DateTimeField(null=True)),
                ("note", models.TextField(blank=True)),
                (
                    "use",
                    models.CharField(
                        choices=[
                            ("unused", "Unused"),
                            ("started", "Started"),
                            ("done", "Done"),
                            ("failed", "Failed"),
                            ("unknown", "Unknown"),
                        ],
                        default="unused",
                        max_length=10,
                    ),
                ),
                ("started_at", models.DateTimeField(null=True)),
                ("charged", models.DecimalField(decimal_places=3, max_digits=15, null=True)),
                (
                    "result",
                    models.TextField(
                        blank=True, help_text="The tool's answer, or why there is none."
                    ),
                ),
                ("origin_trace", models.JSONField(default=dict)),
                ("requested_trace", models.JSONField(default=dict)),
                (
                    "decided_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "first_approved_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "previous",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="successors",
                        to="approvals.approval",
                    ),
                ),
                (
                    "requested_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "budget",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="approvals",
                        to="approvals.budget",
                    ),
                ),
                (
                    "cap",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.control",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("client", "Client"),
                            ("reviewer", "Reviewer"),
                            ("supervisor", "Supervisor"),
                            ("auditor", "Auditor"),
                        ],
                        max_length=20,
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("revoked_at", models.DateTimeField(blank=True, null=True)),
                (
                    "member",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tokens",
                        to="approvals.member",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(fields=["subject"], name="audit_by_subject"),
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(fields=["tool", "at", "outcome"], name="audit_by_tool"),
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(fields=["outcome", "at", "tool"], name="audit_by_outcome"),
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(
                condition=models.Q(("user__isnull", False)),
                fields=["user", "at", "outcome", "tool"],
                name="audit_by_user",
            ),
        ),
        migrations.AddIndex(
            model_name="approval",
            index=models.Index(
                fields=["outcome", "expires_at", "id", "kind", "queue"], name="by_deadline"
            ),
        ),
        migrations.AddIndex(
            model_name="approval",
            index=models.Index(
                condition=models.Q(("decided_at__isnull", False)),
                fields=[
                    "decided_at",
                    "outcome",
                    "kind",
                    "queue",
                    "use",
                    "currency",
                    "charged",
                    "waiting_since",
                    "decided_by",
                    "first_approved_by",
                ],
                name="by_decision",
            ),
        ),
        migrations.AddIndex(
            model_name="approval",
            index=models.Index(fields=["use", "outcome"], name="by_use"),
        ),
        migrations.AddConstraint(
            model_name="approval",
            constraint=models.UniqueConstraint(
                fields=("call_id", "revision"), name="one_per_revision"
            ),
        ),
        migrations.AddConstraint(
            model_name="approval",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("use__in", ["unused", "failed"]),
                    ("outcome__in", ("auto", "approved")),
                    _connector="OR",
                ),
                name="only_an_allowance_is_used",
            ),
        ),
        migrations.AddConstraint(
            model_name="approval",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("kind__in", ("question", "plan")), _negated=True),
                    models.Q(("use", "unused"), models.Q(("outcome", "auto"), _negated=True)),
                    _connector="OR",
                ),
                name="advice_permits_nothing",
            ),
        ),
        migrations.AddConstraint(
            model_name="approval",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("outcome", "pending"), _negated=True),
                    ("expires_at__isnull", False),
                    _connector="OR",
                ),
                name="every_wait_has_a_deadline",
            ),
        ),
    ]
