"""Where on their journey a traveller may be put up, and from which local night."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal

from django.conf import settings

from approvals.errors import Unavailable
from rebooking.travel import airports, stock
from rebooking.travel.models import Hotel
from rebooking.travel.trips import Journey, Trip

MAX_NIGHTS = 7


@dataclass(frozen=True)
class Stay:
    hotel: Hotel
    nights: list[date]
    rooms: int

    @property
    def amount(self) -> Decimal:
        return self.hotel.price * len(self.nights) * self.rooms


def journey_of(trip: Trip) -> Journey | None:
    """The journey that a stay belongs to: the next that is disrupted or was rebooked here."""
    for journey in trip.journeys:
        if journey is trip.disrupted or (
            journey.was_rebooked and journey.remaining and not journey.disruption
        ):
            return journey
    yesterday = trip.now - timedelta(days=1)
    recent = [journey for journey in trip.journeys if journey.legs[-1].flight.arrives > yesterday]
    return max(recent, key=lambda journey: journey.was_rebooked, default=None)


def first_nights(trip: Trip) -> dict[str, date]:
    """For each airport that the traveller has not yet left, the first night that they are there."""
    if not (journey := journey_of(trip)):
        return {}
    boarded = len(journey.legs) - len(journey.remaining)
    there_at = {leg.flight.destination: leg.flight.arrives for leg in journey.legs[boarded:]}
    if boarded:
        landing = journey.legs[boarded - 1].flight
        there_at = {landing.destination: landing.arrives, **there_at}
    else:
        start = journey.legs[0]
        planned = start.stranded_at or start.flight.scheduled_departs
        there_at = {start.flight.origin: planned, **there_at}
    return {code: airports.night_of(max(at, trip.now), code) for code, at in there_at.items()}


def plan(trip: Trip, hotel: Hotel, count: int) -> Stay:
    """The stay that this trip needs there, whether or not the hotel has room."""
    first = first_nights(trip).get(hotel.airport)
    if first is None:
        raise Unavailable(f"{hotel.name} is not at an airport on this journey.")
    taken = _booked_nights(trip)
    nights = nights_from(_start(trip, hotel.airport, first, taken), count)
    if twice := taken.intersection(nights):
        raise Unavailable(f"This booking already has a hotel for the night of {min(twice)}.")
    return Stay(hotel, nights, trip.booking.rooms)


def check_rooms(stay: Stay, rooms_left: int) -> None:
    if rooms_left < stay.rooms:
        raise Unavailable(f"{stay.hotel.name} has too few rooms left.")


def available(trip: Trip, each: int = 2) -> list[Stay]:
    """The cheapest one-night stays at each airport, in the order of the journey."""
    taken, rooms = _booked_nights(trip), trip.booking.rooms
    starts = {code: _start(trip, code, first, taken) for code, first in first_nights(trip).items()}
    nights = {code: night for code, night in starts.items() if night not in taken}
    if not nights:
        return []
    ranked = sorted(
        stock.hotels_with_room(list(nights), list(nights.values()), rooms),
        key=lambda hotel: (hotel.currency != settings.CURRENCY, hotel.price, hotel.pk),
    )
    return [
        Stay(hotel, [night], rooms)
        for code, night in nights.items()
        for hotel in [hotel for hotel in ranked if hotel.airport == code][:each]
    ]


def nights_from(first: date, count: int) -> list[date]:
    return [first + timedelta(days=day) for day in range(count)]


def times_bought(trip: Trip, night: date) -> int:
    """More than once only if the traveller could not reach the earlier hotel in time."""
    return sum(night == bought for _, bought in _bought(trip))


def leaves_on(trip: Trip, airport: str) -> date | None:
    """The local day on which the traveller flies on from there, if that is settled."""
    journey = journey_of(trip)
    for leg in journey.remaining if journey and not journey.disruption else []:
        if leg.flight.origin == airport:
            return airports.local(leg.flight.departs, airport).date()
    return None


def _start(trip: Trip, airport: str, first: date, taken: set[date]) -> date:
    """A wait that outlasts a stay goes on from its end."""
    waiting = nights_from(first, ((leaves_on(trip, airport) or first) - first).days)
    return min(set(waiting) - taken, default=first)


def _booked_nights(trip: Trip) -> set[date]:
    """A room that the traveller no longer reaches in time leaves them still needing a bed."""
    there_from = first_nights(trip) if trip.stays else {}
    return {night for code, night in _bought(trip) if night >= there_from.get(code, night)}


def _bought(trip: Trip) -> Iterator[tuple[str, date]]:
    for stay in trip.stays:
        assert stay.hotel
        assert stay.first_night
        for night in nights_from(stay.first_night, stay.nights):
            yield stay.hotel.airport, night
