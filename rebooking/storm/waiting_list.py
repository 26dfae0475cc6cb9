"""Those without a seat wait in order of priority, and are offered seats as they appear."""

from collections.abc import Iterable

from django.db.models import Q, QuerySet

from rebooking.storm.models import Waiting
from rebooking.storm.plans import HOLD_SECONDS


def add(refs: Iterable[str], hold_seconds: int = HOLD_SECONDS) -> None:
    """Whoever is already on the list keeps their place."""
    entries = (Waiting(booking_id=ref, hold_seconds=hold_seconds) for ref in refs)
    Waiting.objects.bulk_create(entries, batch_size=500, ignore_conflicts=True)


def in_order() -> QuerySet[Waiting]:
    """Higher priority first, then those with needs, then the longest wait."""
    entries = Waiting.objects.alias(has_no_needs=Q(booking__needs=""))
    return entries.order_by("-booking__priority", "has_no_needs", "since", "pk")
