import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Booking",
            fields=[
                (
                    "ref",
                    models.CharField(
                        help_text="In capitals.", max_length=32, primary_key=True, serialize=False
                    ),
                ),
                ("surname", models.CharField(max_length=200)),
                ("given_name", models.CharField(blank=True, max_length=200)),
                ("email", models.EmailField(blank=True, max_length=254)),
                ("passengers", models.PositiveSmallIntegerField()),
                (
                    "cabin",
                    models.CharField(
                        blank=True, help_text="If not that of its flights.", max_length=20
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Hotel",
            fields=[
                ("id", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=200)),
                ("airport", models.CharField(db_index=True, max_length=3)),
                (
                    "rooms",
                    models.PositiveIntegerField(
                        help_text="A night, before what was sold or held here."
                    ),
                ),
                (
                    "counted_at",
                    models.DateTimeField(
                        blank=True,
                        help_text="Rooms already allows for sales up to this time.",
                        null=True,
                    ),
                ),
                ("price", models.DecimalField(decimal_places=3, max_digits=15)),
                ("currency", models.CharField(max_length=3)),
            ],
        ),
        migrations.CreateModel(
            name="Flight",
            fields=[
                ("id", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("number", models.CharField(max_length=20)),
                ("origin", models.CharField(max_length=3)),
                ("destination", models.CharField(max_length=3)),
                ("departs", models.DateTimeField()),
                ("arrives", models.DateTimeField()),
                (
                    "scheduled_departs",
                    models.DateTimeField(help_text="What a delay is measured from."),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("scheduled", "Scheduled"),
                            ("delayed", "Delayed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="scheduled",
                        max_length=10,
                    ),
                ),
                ("cabin", models.CharField(default="economy", max_length=20)),
                (
                    "seats",
                    models.PositiveIntegerField(
                        help_text="For sale, before what was sold or held here."
                    ),
                ),
                (
                    "counted_at",
                    models.DateTimeField(
                        blank=True,
                        help_text="Seats already allows for sales up to this time.",
                        null=True,
                    ),
                ),
                ("price", models.DecimalField(decimal_places=3, max_digits=15)),
                ("currency", models.CharField(max_length=3)),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["origin", "departs", "destination"],
                        name="travel_flig_origin_a27c9a_idx",
                    ),
                    models.Index(
                        fields=["destination", "departs", "origin"],
                        name="travel_flig_destina_19c3d3_idx",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Change",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("approval_id", models.UUIDField(unique=True)),
                ("amount", models.DecimalField(decimal_places=3, max_digits=15)),
                ("currency", models.CharField(max_length=3)),
                ("passengers", models.PositiveSmallIntegerField()),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "cursor",
                    models.BigIntegerField(
                        help_text="Given when it is first exported; see changes.py.",
                        null=True,
                        unique=True,
                    ),
                ),
                ("old_flight_ids", models.JSONField(default=list)),
                ("new_flight_ids", models.JSONField(default=list)),
                ("first_night", models.DateField(null=True)),
                ("nights", models.PositiveSmallIntegerField(default=0)),
                ("rooms", models.PositiveSmallIntegerField(default=0)),
                (
                    "booking",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="changes",
                        to="travel.booking",
                    ),
                ),
                (
                    "hotel",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="travel.hotel",
                    ),
                ),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.CreateModel(
            name="Leg",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("position", models.PositiveSmallIntegerField()),
                (
                    "stranded_at",
                    models.DateTimeField(
                        blank=True,
                        help_text="If rebooked here: when the first plan was to leave.",
                        null=True,
                    ),
                ),
                (
                    "promised_departs",
                    models.DateTimeField(
                        blank=True,
                        help_text="If rebooked here: when this flight was then to leave.",
                        null=True,
                    ),
                ),
                (
                    "booking",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="legs",
                        to="travel.booking",
                    ),
                ),
                (
                    "flight",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="legs",
                        to="travel.flight",
                    ),
                ),
            ],
            options={
                "ordering": ["position"],
            },
        ),
        migrations.CreateModel(
            name="RoomClaim",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("approval_id", models.UUIDField(db_index=True)),
                ("night", models.DateField()),
                ("rooms", models.PositiveSmallIntegerField()),
                ("sold_at", models.DateTimeField(null=True)),
                (
                    "hotel",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="claims",
                        to="travel.hotel",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SeatClaim",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("approval_id", models.UUIDField(db_index=True)),
                ("seats", models.SmallIntegerField()),
                ("sold_at", models.DateTimeField(null=True)),
                (
                    "flight",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="claims",
                        to="travel.flight",
                    ),
                ),
            ],
        ),
    ]
