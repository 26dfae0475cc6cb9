from django.db import models
from django.db.models import Q
from django.utils import timezone

from approvals.money import DIGITS, PLACES


class Airport(models.Model):
    """One that the operator added, because the published list lacks it."""

    code = models.CharField(primary_key=True, max_length=3, help_text="As in your files: SPR.")
    name = models.CharField(max_length=200)
    city = models.CharField(max_length=200)
    zone = models.CharField("time zone", max_length=64)

    class Meta:
        verbose_name = "extra airport"

    def __str__(self) -> str:
        return self.code


class Flight(models.Model):
    class Status(models.TextChoices):
        SCHEDULED = "scheduled"
        DELAYED = "delayed"
        CANCELLED = "cancelled"

    id = models.CharField(primary_key=True, max_length=64)
    number = models.CharField(max_length=20)
    origin = models.CharField(max_length=3)
    destination = models.CharField(max_length=3)
    departs = models.DateTimeField()
    arrives = models.DateTimeField()
    scheduled_departs = models.DateTimeField(help_text="What a delay is measured from.")
    status = models.CharField(max_length=10, choices=Status, default=Status.SCHEDULED)
    cabin = models.CharField(max_length=20, default="economy")
    seats = models.PositiveIntegerField(help_text="For sale, before what was sold or held here.")
    counted_at = models.DateTimeField(
        null=True, blank=True, help_text="Seats already allows for sales up to this time."
    )
    price = models.DecimalField(max_digits=DIGITS, decimal_places=PLACES)
    currency = models.CharField(max_length=3)

    class Meta:
        indexes = [
            # With the far end too, a search finds where to change planes from the indexes alone.
            models.Index(fields=["origin", "departs", "destination"]),
            models.Index(fields=["destination", "departs", "origin"]),
        ]

    def __str__(self) -> str:
        return self.id


class Hotel(models.Model):
    id = models.CharField(primary_key=True, max_length=64)
    name = models.CharField(max_length=200)
    airport = models.CharField(max_length=3, db_index=True)
    rooms = models.PositiveIntegerField(help_text="A night, before what was sold or held here.")
    counted_at = models.DateTimeField(
        null=True, blank=True, help_text="Rooms already allows for sales up to this time."
    )
    price = models.DecimalField(max_digits=DIGITS, decimal_places=PLACES)
    currency = models.CharField(max_length=3)

    def __str__(self) -> str:
        return self.name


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
            )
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
    """A rebooking or a hotel stay bought here, and its charge to the operator."""

    booking = models.ForeignKey(Booking, models.PROTECT, related_name="changes")
    approval_id = models.UUIDField(unique=True)
    amount = models.DecimalField(max_digits=DIGITS, decimal_places=PLACES)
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

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"change {self.pk} to {self.booking_id}"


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


class SeatClaim(models.Model):
    """Seats held for a request, sold, or (when negative) given back."""

    flight = models.ForeignKey(Flight, models.PROTECT, related_name="claims")
    approval_id = models.UUIDField(db_index=True)
    seats = models.SmallIntegerField()
    sold_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.seats} on {self.flight_id}"


class RoomClaim(models.Model):
    """One night's rooms, held for a request or sold."""

    hotel = models.ForeignKey(Hotel, models.PROTECT, related_name="claims")
    approval_id = models.UUIDField(db_index=True)
    night = models.DateField()
    rooms = models.PositiveSmallIntegerField()
    sold_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.rooms} at {self.hotel_id} on {self.night}"
