"""What can be sold, and how much of it is held or sold."""

from django.db import models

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
    address = models.CharField(max_length=300, blank=True, db_default="", default="")
    phone = models.CharField(max_length=50, blank=True, db_default="", default="")
    rooms = models.PositiveIntegerField(help_text="A night, before what was sold or held here.")
    counted_at = models.DateTimeField(
        null=True, blank=True, help_text="Rooms already allows for sales up to this time."
    )
    price = models.DecimalField(max_digits=DIGITS, decimal_places=PLACES)
    currency = models.CharField(max_length=3)

    def __str__(self) -> str:
        return self.name


class SeatClaim(models.Model):
    """Seats held for a request, sold, or (when negative) given back."""

    flight = models.ForeignKey(Flight, models.PROTECT, related_name="claims")
    approval_id = models.UUIDField(db_index=True)
    seats = models.SmallIntegerField()
    sold_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.seats} on {self.flight_id}"


class RoomClaim(models.Model):
    """One night's rooms, held for a request, sold, or (when negative) given back."""

    hotel = models.ForeignKey(Hotel, models.PROTECT, related_name="claims")
    approval_id = models.UUIDField(db_index=True)
    night = models.DateField()
    rooms = models.SmallIntegerField()
    sold_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.rooms} at {self.hotel_id} on {self.night}"
