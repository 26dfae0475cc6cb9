"""Totals for agents, the history of policies, and the person whom a request is for."""

import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0010_fewer_indexes"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="AgentTotal",
            fields=[
                ("agent", models.CharField(max_length=100, primary_key=True, serialize=False)),
                ("spent", models.DecimalField(decimal_places=3, max_digits=15)),
                ("counted_from", models.DateTimeField()),
                (
                    "policy_version",
                    models.CharField(help_text="The one that it was added up for.", max_length=12),
                ),
            ],
        ),
        migrations.CreateModel(
            name="PolicyChange",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("agent", models.CharField(max_length=100)),
                ("number", models.PositiveIntegerField()),
                ("version", models.CharField(max_length=12)),
                ("keys", models.JSONField()),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.AddField(
            model_name="approval",
            name="in_total",
            field=models.DecimalField(db_default=0, decimal_places=3, default=0, max_digits=15),
        ),
        migrations.AddField(
            model_name="approval",
            name="on_behalf_of",
            field=models.CharField(blank=True, db_default="", default="", max_length=200),
        ),
        migrations.AddField(
            model_name="approval",
            name="policy_version",
            field=models.CharField(blank=True, db_default="", default="", max_length=12),
        ),
        migrations.AlterField(
            model_name="approval",
            name="closed_as",
            field=models.CharField(
                blank=True,
                choices=[
                    ("taken_back", "Whoever asked for it took it back."),
                    ("set_aside", "They wrote something else instead of confirming."),
                    ("overtaken", "Another request for the same thing was carried out first."),
                    ("requoted", "The price or the facts changed after it was allowed."),
                    ("revoked", "It was allowed, and a rejection came before it was carried out."),
                    ("other_subject", "The call no longer concerns the same subject."),
                    ("denied", "The policy denies this call, and nobody can approve it."),
                    ("too_late", "It is too late for this offer."),
                    ("unavailable", "The offer can no longer be had."),
                    ("unclaimed", "It was not claimed in time."),
                    ("tool_failed", "The call failed."),
                    ("run_failed", "The run failed."),
                    ("found_undone", "A reviewer found that it was not carried out."),
                ],
                db_default="",
                default="",
                max_length=20,
            ),
        ),
        migrations.AddIndex(
            model_name="approval",
            index=models.Index(
                condition=models.Q(("in_total__gt", models.F("counted"))),
                fields=["agent"],
                name="given_back",
            ),
        ),
        migrations.AddConstraint(
            model_name="policychange",
            constraint=models.UniqueConstraint(fields=("agent", "number"), name="recorded_once"),
        ),
    ]
