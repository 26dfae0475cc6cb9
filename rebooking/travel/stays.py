"""Where on their journey a traveller may be put up, and from which local night."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import islice, pairwise

from django.conf import settings

from approvals.errors import Unavailable
from approvals.quotes import Json
from rebooking.travel import airports, stock, wording
from rebooking.travel.models import Change, Hotel
from rebooking.travel.trips import Booked, Journey, Trip, nights_from

MAX_NIGHTS = 7
MAX_ROOMS = 99
DAY = timedelta(days=1)


@dataclass(frozen=True)
class Wishes:
    first_night: date | None = None
    nights: int = 1
    until_flight: bool = False
    """In place of `nights`: every night before the flight on from there."""
    rooms: int | None = None


USUAL = Wishes()


@dataclass(frozen=True)
class Stay:
    hotel: Hotel
    nights: list[date]
    rooms: int

    @property
    def amount(self) -> Decimal:
        return self.hotel.price * len(self.nights) * self.rooms

    @property
    def arguments(self) -> Json:
        """What `add_hotel` takes for exactly this stay, besides the booking."""
        return {
            "hotel_id": self.hotel.id,
            "nights": len(self.nights),
            "first_night": self.nights[0].isoformat(),
            "rooms": self.rooms,
        }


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
        there_at = {
            start.flight.origin: _stuck_from(trip, start.flight.origin, planned),
            **there_at,
        }
    return {code: airports.night_of(max(at, trip.now), code) for code, at in there_at.items()}


def plan(trip: Trip, hotel: Hotel, wishes: Wishes) -> Stay:
    """The stay that this trip needs there, whether or not the hotel has room."""
    first = first_nights(trip).get(hotel.airport)
    if first is None:
        raise Unavailable(f"{hotel.name} is not at an airport on this journey.")
    nights = _nights(trip, hotel.airport, first, wishes)
    return Stay(hotel, nights, wishes.rooms or trip.booking.rooms)


def check_rooms(stay: Stay, rooms_left: int) -> None:
    if rooms_left < stay.rooms:
        raise Unavailable(f"{stay.hotel.name} has too few rooms left.")


def available(trip: Trip, each: int = 2, wishes: Wishes = USUAL) -> list[Stay]:
    """The cheapest stays at each airport, in the order of the journey."""
    nights = {}
    for code, first in first_nights(trip).items():
        with suppress(Unavailable):
            nights[code] = _nights_to_offer(trip, code, first, wishes)
    return _cheapest(nights, wishes.rooms or trip.booking.rooms, each)


def wished(trip: Trip, wishes: Wishes, airport: str = "", each: int = 2) -> list[Stay]:
    """The same at one airport, by default the first. Raises `Unavailable` to say why not."""
    firsts = first_nights(trip)
    if (airport := airport or next(iter(firsts), "")) not in firsts:
        raise Unavailable("We can book a hotel only at an airport on your journey.")
    nights = _nights_to_offer(trip, airport, firsts[airport], wishes)
    if not (found := _cheapest({airport: nights}, wishes.rooms or trip.booking.rooms, each)):
        raise Unavailable(f"No hotel of ours at {airport} has room for that stay.")
    return found


def cancellable(trip: Trip) -> list[Booked]:
    """Of each stay, tonight and the nights to come."""
    ahead = (stay.since(airports.night_of(trip.now, stay.hotel.airport)) for stay in trip.stays)
    return [stay for stay in ahead if stay.nights]


def useless(trip: Trip) -> list[Booked]:
    """Of each stay, the last nights, if by its flights the traveller is then somewhere else."""
    found = []
    for stay in [] if trip.disrupted else cancellable(trip):
        used = [night for night in stay.dates if _is_in_town(trip, stay.hotel.airport, night)]
        found.append(stay.since(used[-1] + DAY) if used else stay)
    return [stay for stay in found if stay.nights]


def times_bought(trip: Trip, night: date) -> int:
    """More than once if an earlier stay was cancelled, failed or could not be reached in time."""
    bought = (change for change in trip.changes if change.kind == Change.Kind.HOTEL)
    return sum(night in Booked.of(change).dates for change in bought)


def leaves_on(trip: Trip, airport: str, *, even_if_late: bool = False) -> date | None:
    """The local day on which the traveller flies on from there, if that is settled."""
    journey = journey_of(trip)
    is_settled = journey and journey.disruption in ("", "delayed" if even_if_late else "")
    for leg in journey.remaining if journey and is_settled else []:
        if leg.flight.origin == airport:
            return airports.local(leg.flight.departs, airport).date()
    return None


def _stuck_from(trip: Trip, airport: str, planned: datetime) -> datetime:
    """Whoever was to leave tomorrow may have come already, and then needs a bed tonight."""
    is_near = airports.night_of(planned, airport) <= airports.night_of(trip.now, airport) + DAY
    return trip.now if is_near else planned


def _nights(trip: Trip, airport: str, first: date, wishes: Wishes) -> list[date]:
    taken = _booked_nights(trip)
    start, count = wishes.first_night or _start(trip, airport, first, taken), wishes.nights
    last = first + DAY * (MAX_NIGHTS - 1)
    if wishes.first_night and not first <= start <= last:
        raise Unavailable(
            f"A stay at {airport} can begin from {wording.day(first)} to {wording.day(last)}."
        )
    if wishes.until_flight:
        if not (leaves := leaves_on(trip, airport, even_if_late=True)):
            raise Unavailable(
                f"No flight on from {airport} is booked yet. Choose one first, "
                "or say how many nights."
            )
        count = max((leaves - start).days, 1)
    if not 1 <= count <= MAX_NIGHTS:
        raise Unavailable(f"A stay can last from 1 to {MAX_NIGHTS} nights.")
    if not 1 <= (wishes.rooms or 1) <= MAX_ROOMS:
        raise Unavailable(f"A stay can have from 1 to {MAX_ROOMS} rooms.")
    nights = nights_from(start, count)
    if twice := taken.intersection(nights):
        night = wording.day(min(twice))
        raise Unavailable(f"This booking already has a hotel for the night of {night}.")
    return nights


def _nights_to_offer(trip: Trip, airport: str, first: date, wishes: Wishes) -> list[date]:
    nights = _nights(trip, airport, first, wishes)
    leaves = leaves_on(trip, airport, even_if_late=wishes.until_flight)
    if leaves and leaves <= nights[-1]:
        raise Unavailable(
            f"Your flight leaves {airport} on {wording.day(leaves)}, "
            "so we cannot offer a room there for that night or later."
        )
    return nights


def _cheapest(nights: dict[str, list[date]], rooms: int, each: int) -> list[Stay]:
    if not nights:
        return []
    ranked = sorted(
        stock.hotels_with_room(list(nights), [wanted[0] for wanted in nights.values()], rooms),
        key=lambda hotel: (hotel.currency != settings.CURRENCY, hotel.price, hotel.pk),
    )
    found = []
    for code, wanted in nights.items():
        with_room = (
            Stay(hotel, wanted, rooms)
            for hotel in ranked
            if hotel.airport == code
            and (len(wanted) == 1 or stock.rooms_left(hotel, wanted) >= rooms)
        )
        found += list(islice(with_room, each))
    return found


def _start(trip: Trip, airport: str, first: date, taken: set[date]) -> date:
    """A wait that outlasts a stay goes on from its end."""
    waiting = nights_from(first, ((leaves_on(trip, airport) or first) - first).days)
    return min(set(waiting) - taken, default=first)


def _booked_nights(trip: Trip) -> set[date]:
    """A room that the traveller no longer reaches in time leaves them still needing a bed."""
    there_from = first_nights(trip) if trip.stays else {}
    return {
        night
        for stay in trip.stays
        for night in stay.dates
        if night >= there_from.get(stay.hotel.airport, night)
    }


def _is_in_town(trip: Trip, airport: str, night: date) -> bool:
    """By the flights that are booked, the traveller spends that night in the airport's city."""
    flights = [leg.flight for journey in trip.journeys for leg in journey.legs]
    city = airports.same_city(airport)
    return any(
        ((landed and landed.destination in city) or (leaving and leaving.origin in city))
        and (not landed or airports.night_of(landed.arrives, airport) <= night)
        and (not leaving or night < airports.local(leaving.departs, airport).date())
        for landed, leaving in pairwise([None, *flights, None])
    )
