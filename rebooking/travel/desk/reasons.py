from django.db.models import TextChoices


class TravelWhy(TextChoices):
    """The airline's own reasons for a case."""

    DECLINED = "declined", "Swap not taken"
    STRANDED = "stranded", "Disrupted again after rebooking"
    PARTY = "party", "Party is larger than its seats"
    TICKETING = "ticketing", "Ticketing failed"
    LATE = "late", "Reserved after all, when another hotel had been booked"
