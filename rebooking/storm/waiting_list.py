"""Those without a seat wait in order of priority, and are offered seats as they appear."""

from collections.abc import Collection, Iterable

from django.db.models import Q, QuerySet

from rebooking.storm.models import Line, Waiting
from rebooking.storm.plans import HOLD_SECONDS

SEATLESS = (
    *(Line.Why.NO_FLIGHT, Line.Why.NO_SEATS, Line.Why.CURRENCY, Line.Why.DENIED),
    *(Line.Why.SEAT_GONE, Line.Why.CHANGED, Line.Why.FAILED),
)


def add(refs: Iterable[str], hold_seconds: int = HOLD_SECONDS) -> None:
    """Whoever is already on the list keeps their place."""
    entries = (Waiting(booking_id=ref, hold_seconds=hold_seconds) for ref in refs)
    Waiting.objects.bulk_create(entries, batch_size=500, ignore_conflicts=True)


def update(lines: Collection[Line], hold_seconds: int) -> None:
    """After these lines were settled: those with a seat leave, and those with none join."""
    add((line.booking_id for line in lines if line.why in SEATLESS), hold_seconds)
    if seated := [line.booking_id for line in lines if not line.why]:
        Waiting.objects.filter(booking__in=seated).delete()


def in_order() -> QuerySet[Waiting]:
    """Higher priority first, then those with needs, then the longest wait."""
    entries = Waiting.objects.alias(has_no_needs=Q(booking__needs=""))
    return entries.order_by("-booking__priority", "has_no_needs", "since", "pk")
