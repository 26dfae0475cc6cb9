"""Bookings, the flights that they are on, and what was bought for them."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from approvals.money import DIGITS, PLACES
from rebooking.travel.models.inventory import Flight, Hotel

# A reference without its hyphens. The literals are in the SQL, or SQLite would not use the index.
BARE_REF = models.Func(
    models.F("ref"), template="REPLACE(%(expressions)s, '-', '')", output_field=models.CharField()
)


class Booking(models.Model):
    """When its reference passes to another booking, it is retired under a key such as
    `K7Q2ZD (earlier 1)`. References are looked up in capitals, so none can reach that key.
    """

    ref = models.CharField(primary_key=True, max_length=64, help_text="In capitals.")
    surname = models.CharField(max_length=200)
    given_name = models.CharField(max_length=200, blank=True)
    email = models.EmailField(blank=True)
    passengers = models.PositiveSmallIntegerField()
    cabin = models.CharField(max_length=20, blank=True, help_text="If not that of its flights.")
    fare = models.DecimalField(
        max_digits=DIGITS, decimal_places=PLACES, null=True, help_text="For the whole booking."
    )
    currency = models.CharField(max_length=3, blank=True, db_default="", default="")
    priority = models.IntegerField(default=0, db_default=0, help_text="Higher is served first.")
    needs = models.CharField(
        max_length=500, blank=True, db_default="", default="", help_text="Only staff read it."
    )
    refunded_at = models.DateTimeField(null=True)
    unseated = models.PositiveSmallIntegerField(
        default=0, db_default=0, help_text="More passengers, who joined after it was rebooked here."
    )
    since = models.DateTimeField(null=True, help_text="When it took over a used reference.")
    retired_at = models.DateTimeField(null=True, help_text="When its reference passed on.")
    former_ref = models.CharField(max_length=32, blank=True, db_default="")

    class Meta:
        indexes = [
            models.Index(
                fields=["former_ref"], condition=Q(retired_at__isnull=False), name="retired"
            ),
            models.Index(BARE_REF, name="bare_ref"),
        ]

    def __str__(self) -> str:
        return self.ref

    @property
    def is_erased(self) -> bool:
        return not self.surname

    @property
    def name(self) -> str:
        return f"{self.given_name} {self.surname}".strip()

    @property
    def rooms(self) -> int:
        return (self.passengers + 1) // 2


class Change(models.Model):
    """What was done to a booking here, and its charge to the operator."""

    class Kind(models.TextChoices):
        REBOOKING = "rebooking"
        HOTEL = "hotel"
        REFUND = "refund"
        HOTEL_CANCELLED = "hotel_cancelled"

    class Ticketing(models.TextChoices):
        TICKETED = "ticketed"
        FAILED = "failed"

    kind = models.CharField(max_length=20, choices=Kind, default=Kind.REBOOKING)
    booking = models.ForeignKey(Booking, models.PROTECT, related_name="changes")
    approval_id = models.UUIDField(unique=True)
    amount = models.DecimalField(
        max_digits=DIGITS,
        decimal_places=PLACES,
        null=True,
        help_text="Empty for the refund of a booking whose fare we were not given.",
    )
    currency = models.CharField(max_length=3)
    passengers = models.PositiveSmallIntegerField()
    at = models.DateTimeField(default=timezone.now)
    cursor = models.BigIntegerField(
        null=True, unique=True, help_text="Given when it is first exported; see changes.py."
    )

    old_flight_ids = models.JSONField(default=list)
    new_flight_ids = models.JSONField(default=list)

    hotel = models.ForeignKey(Hotel, models.PROTECT, null=True, related_name="+")
    first_night = models.DateField(null=True)
    nights = models.PositiveSmallIntegerField(default=0)
    rooms = models.PositiveSmallIntegerField(default=0)

    # The operator's latest report on it.
    ticketing = models.CharField(
        max_length=10, choices=Ticketing, blank=True, db_default="", default=""
    )
    reference = models.CharField(max_length=200, blank=True, db_default="", default="")

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"change {self.pk} to {self.booking_id}"

    @property
    def has_failed(self) -> bool:
        return self.ticketing == self.Ticketing.FAILED


class Leg(models.Model):
    """A flight that a booking is on now. Its id names it to the gate, and is never used again."""

    booking = models.ForeignKey(Booking, models.CASCADE, related_name="legs")
    position = models.PositiveSmallIntegerField()
    flight = models.ForeignKey(Flight, models.PROTECT, related_name="legs")
    stranded_at = models.DateTimeField(
        null=True, blank=True, help_text="If rebooked here: when the first plan was to leave."
    )
    promised_departs = models.DateTimeField(
        null=True, blank=True, help_text="If rebooked here: when this flight was then to leave."
    )

    class Meta:
        ordering = ["position"]

    def __str__(self) -> str:
        return f"{self.booking_id} on {self.flight_id}"
