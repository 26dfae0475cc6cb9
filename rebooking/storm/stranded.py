"""Finding everyone who is stranded, and reading many trips at once."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from itertools import batched, groupby
from operator import attrgetter

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from rebooking.travel.models import Flight, Leg
from rebooking.travel.trips import Trip

PAGE = 200


def references(flight_ids: Collection[str] | None = None) -> list[str]:
    """The bookings that may be stranded, on those flights or on any. `is_stranded` has the rule."""
    if flight_ids is None:
        pages = [troubled_legs(timezone.now() - settings.SEARCH_AFTER)]
    else:
        pages = [Leg.objects.filter(flight__in=ids) for ids in batched(flight_ids, PAGE)]
    return sorted({ref for page in pages for ref in page.values_list("booking", flat=True)})


def troubled_legs(since: datetime) -> QuerySet[Leg]:
    """Legs that may strand a booking: not running to time, or arriving after the next leaves."""
    missed = Leg.objects.filter(
        booking=OuterRef("booking"),
        position=OuterRef("position") + 1,
        flight__departs__lte=OuterRef("flight__arrives"),
    )
    is_troubled = ~Q(flight__status=Flight.Status.SCHEDULED) | Exists(missed)
    return Leg.objects.filter(is_troubled, flight__arrives__gte=since).order_by()


def trips_of(refs: Iterable[str]) -> Iterator[Trip]:
    """Two queries for each page of bookings. One with no legs is left out."""
    now = timezone.now()
    flights: dict[str, Flight] = {}
    for page in batched(refs, PAGE):
        rows = Leg.objects.filter(booking__in=page).select_related("booking")
        legs = list(rows.order_by("booking", "position"))
        flights |= Flight.objects.in_bulk({leg.flight_id for leg in legs} - flights.keys())
        for leg in legs:
            leg.flight = flights[leg.flight_id]
        for _, its_own in groupby(legs, attrgetter("booking_id")):
            own = list(its_own)
            yield Trip(own[0].booking, own, now)


def is_stranded(trip: Trip, flight_ids: Collection[str] | None = None) -> bool:
    """With `flight_ids`, one of them must be in the journey that is disrupted."""
    journey = trip.disrupted
    if not journey or journey.is_stale or trip.booking.retired_at or trip.booking.is_erased:
        return False
    return flight_ids is None or any(leg.flight_id in flight_ids for leg in journey.legs)
