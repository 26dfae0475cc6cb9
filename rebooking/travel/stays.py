"""Where on their journey a traveller may be put up, and from which local night."""

from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet

from approvals import statements
from approvals.errors import Unavailable
from rebooking.travel import airports, stock
from rebooking.travel.models import Change, Hotel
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


def stay_at(trip: Trip, hotel: Hotel, count: int, holder: UUID | None = None) -> Stay:
    first = first_nights(trip).get(hotel.airport)
    if first is None:
        raise Unavailable(f"{hotel.name} is not at an airport on this journey.")
    stay = Stay(hotel, nights_from(first, count), trip.booking.rooms)
    if taken := sorted(_booked_nights(trip).intersection(stay.nights)):
        raise Unavailable(f"This booking already has a hotel for the night of {taken[0]}.")
    if stock.rooms_left(hotel, stay.nights, holder) < stay.rooms:
        raise Unavailable(f"{hotel.name} has too few rooms left.")
    return stay


def available(trip: Trip, each: int = 2) -> list[Stay]:
    """The cheapest one-night stays at each airport, in the order of the journey."""
    taken, rooms = _booked_nights(trip), trip.booking.rooms
    nights = {code: night for code, night in first_nights(trip).items() if night not in taken}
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


@statements.query
def booked(ref: str) -> QuerySet[Change]:
    return Change.objects.filter(booking=ref, nights__gt=0).select_related("hotel")


def _booked_nights(trip: Trip) -> set[date]:
    bought = [(change.first_night, change.nights) for change in booked(trip.booking.ref)]
    return {night for first, count in bought if first for night in nights_from(first, count)}
