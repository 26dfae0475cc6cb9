from django.db.models import TextChoices


class StormWhy(TextChoices):
    """Reasons for a case."""

    CALLED = "called", "Contacted the desk"
    NO_SEAT = "no_seat", "Has needs, and no seat"
