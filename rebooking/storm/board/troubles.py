"""Which flight strands each booking. Bookings with the same flights are judged once."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from django.conf import settings
from django.utils import timezone

from rebooking.storm import stranded
from rebooking.travel import trips
from rebooking.travel.models import Booking, Flight, Leg

type Itinerary = tuple[tuple[str, datetime | None, datetime | None], ...]


class Trouble(NamedTuple):
    ref: str
    passengers: int
    flight: Flight
    kind: str
    """As `Journey.disruption`."""


def lately() -> datetime:
    """A flight that was to leave before this strands nobody any longer."""
    return timezone.now() - settings.SEARCH_AFTER


def at_fault(flights: Sequence[Flight]) -> Flight:
    """Of the flights left in a journey: a cancelled one, a late one, or the one to be missed."""
    return min(flights, key=lambda one: (not trips.is_cancelled(one), is_on_time(one)))


def is_on_time(flight: Flight) -> bool:
    return flight.status == Flight.Status.SCHEDULED


def everyone(since: datetime | None = None) -> list[Trouble]:
    since = since or lately()
    return of(stranded.troubled_legs(since).values("booking"), since)


def of(refs: Iterable[Any], since: datetime | None = None) -> list[Trouble]:
    """Those of these bookings that are stranded. `refs` may be a subquery."""
    since, now = since or lately(), timezone.now()
    legs = Leg.objects.filter(booking__in=refs, booking__retired_at=None, booking__refunded_at=None)
    columns = ("booking", "booking__passengers", "flight", "stranded_at", "promised_departs")
    itineraries: dict[tuple[str, int], Itinerary] = defaultdict(tuple)
    for row in legs.exclude(booking__surname="").values_list(*columns):
        itineraries[row[:2]] += (row[2:],)
    flights = Flight.objects.in_bulk({leg[0] for one in itineraries.values() for leg in one})

    @cache
    def judge(itinerary: Itinerary) -> tuple[Flight, str] | None:
        own = [
            Leg(position=at, flight=flights[pk], stranded_at=stranded_at, promised_departs=promised)
            for at, (pk, stranded_at, promised) in enumerate(itinerary)
        ]
        journey = trips.Trip(Booking(), own, now).disrupted
        if not journey or journey.remaining[0].flight.departs < since:
            return None
        return at_fault([leg.flight for leg in journey.remaining]), journey.disruption

    return [Trouble(*who, *why) for who, its in itineraries.items() if (why := judge(its))]
