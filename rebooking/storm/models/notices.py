from uuid import uuid4

from django.db import models
from django.utils import timezone

from rebooking.travel.models import Booking, Flight


class Notice(models.Model):
    """A traveller was mailed about this trouble with this flight, and so is not mailed again."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    booking = models.ForeignKey(Booking, models.CASCADE, related_name="notices", db_index=False)
    flight = models.ForeignKey(Flight, models.CASCADE, related_name="+")
    trouble = models.CharField(max_length=20)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["booking", "flight", "trouble"], name="told_once")
        ]

    def __str__(self) -> str:
        return f"{self.booking_id} told of {self.flight_id}"
