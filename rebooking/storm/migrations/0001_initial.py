import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("approvals", "0011_totals_and_policy_versions"),
        ("travel", "0003_fares_refunds_and_ticketing"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Plan",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "mode",
                    models.CharField(choices=[("offer", "Offer"), ("book", "Book")], max_length=10),
                ),
                (
                    "flight_ids",
                    models.JSONField(help_text="With none, everyone who is stranded.", null=True),
                ),
                (
                    "hold_seconds",
                    models.PositiveIntegerField(help_text="How long an offer keeps its seats."),
                ),
                ("made_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("solving", "Solving"),
                            ("pending", "Pending"),
                            ("running", "Running"),
                            ("done", "Done"),
                            ("rejected", "Rejected"),
                            ("expired", "Expired"),
                            ("failed", "Failed"),
                        ],
                        db_index=True,
                        default="solving",
                        max_length=10,
                    ),
                ),
                (
                    "progress",
                    models.FloatField(
                        default=0, help_text="From 0 to 1, of solving and then running."
                    ),
                ),
                (
                    "lease",
                    models.UUIDField(help_text="Names the job that is working on it.", null=True),
                ),
                ("leased_until", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "attempts",
                    models.PositiveSmallIntegerField(default=0, help_text="At solving it."),
                ),
                (
                    "settled",
                    models.PositiveIntegerField(
                        default=0, help_text="Its lines that have had their turn."
                    ),
                ),
                ("amount", models.DecimalField(decimal_places=3, max_digits=15, null=True)),
                ("currency", models.CharField(max_length=3)),
                (
                    "gap",
                    models.FloatField(
                        help_text="How far it is from the solver's bound: 0.01 is 1%.", null=True
                    ),
                ),
                (
                    "comparison",
                    models.JSONField(
                        default=dict, help_text="Read it as `figures` and `first_come`."
                    ),
                ),
                (
                    "approval",
                    models.OneToOneField(
                        help_text="None if it seats nobody.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.approval",
                    ),
                ),
                (
                    "made_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Waiting",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("since", models.DateTimeField(default=django.utils.timezone.now)),
                ("hold_seconds", models.PositiveIntegerField()),
                (
                    "booking",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="waiting",
                        to="travel.booking",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Line",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "position",
                    models.PositiveIntegerField(
                        default=0, help_text="In its plan: higher priority first."
                    ),
                ),
                ("passengers", models.PositiveSmallIntegerField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("planned", "Planned"),
                            ("offered", "Offered"),
                            ("accepted", "Accepted"),
                            ("booked", "Booked"),
                            ("set_aside", "Set Aside"),
                            ("left_out", "Left Out"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "why",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("no_flight", "No flight fits this journey"),
                            ("no_seats", "Too few seats are left"),
                            ("currency", "Its flights are priced in another currency"),
                            ("denied", "The policy denies its flights"),
                            ("keeps_flight", "No free seat arrives before their delayed flight"),
                            ("other_plan", "Another plan has a seat for them"),
                            ("own_choice", "They have another flight, request or offer"),
                            ("rejected", "A reviewer rejected a request for this booking"),
                            ("seat_gone", "The seat had gone"),
                            ("changed", "The price, the times or the booking changed"),
                            ("failed", "It could not be carried out, and the log says why"),
                            ("declined", "They turned the offer down"),
                            ("unanswered", "The offer was not answered in time"),
                        ],
                        max_length=20,
                    ),
                ),
                ("offer_id", models.CharField(blank=True, max_length=200)),
                (
                    "new_flight_ids",
                    models.JSONField(default=list, help_text="Those that it needs seats on."),
                ),
                ("summary", models.TextField(blank=True, help_text="The offer, in words.")),
                ("amount", models.DecimalField(decimal_places=3, max_digits=15, null=True)),
                (
                    "terms",
                    models.CharField(
                        blank=True, help_text="Of its quote, without the price.", max_length=64
                    ),
                ),
                ("delay_minutes", models.PositiveIntegerField(null=True)),
                ("changes_airport", models.BooleanField(default=False)),
                (
                    "approval",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.approval",
                    ),
                ),
                (
                    "booking",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="plan_lines",
                        to="travel.booking",
                    ),
                ),
                (
                    "plan",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="lines",
                        to="storm.plan",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["plan", "position"], name="lines_in_order"),
                    models.Index(fields=["state", "plan"], name="lines_by_state"),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("plan", "booking"), name="one_line_per_booking")
                ],
            },
        ),
    ]
