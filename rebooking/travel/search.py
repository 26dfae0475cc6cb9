"""Every way to replace a journey. `rebook` asks here too, so it accepts exactly these."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from heapq import nsmallest
from operator import attrgetter
from typing import Literal, NamedTuple

from django.conf import settings

from approvals.quotes import Json
from rebooking.travel import airports, names, timetable, trips
from rebooking.travel.models import Flight, Leg
from rebooking.travel.timetable import Ends, Hop, Party
from rebooking.travel.trips import Journey, Trip

MAX_LAYOVER = timedelta(hours=12)
LONGEST_FLIGHT = timedelta(hours=20)
SHORTLIST = 5

Order = Literal["earliest", "cheapest"]


class Offer(NamedTuple):
    hops: tuple[Hop, ...]
    amount: Decimal
    """For the whole party. A flight that the booking keeps costs nothing."""
    currency: str

    @property
    def id(self) -> str:
        return "+".join(hop.id for hop in self.hops)


@dataclass(frozen=True)
class Wishes:
    order: Order = "earliest"
    day: date | None = None
    not_before: time | None = None
    direct_only: bool = False
    same_airports: bool = False
    any_cabin: bool = False
    flight: str = ""
    not_after: time | None = None
    arrive_by: datetime | None = None
    """By the clock of the airport where it lands, and so without a zone."""
    avoid: tuple[str, ...] = ()
    via: str = ""
    """This and `avoid` take airport codes and the names of cities."""


class Need:
    """What a replacement for the rest of `journey` has to do."""

    def __init__(self, trip: Trip, journey: Journey) -> None:
        self.trip = trip
        self.journey = journey
        self.replaced: list[Leg] = journey.remaining
        first, last = self.replaced[0].flight, self.replaced[-1].flight
        self.origin, self.destination = first.origin, last.destination
        longest = max((leg.flight for leg in self.replaced), key=lambda f: f.arrives - f.departs)
        self.cabin = trip.booking.cabin or longest.cabin
        self.own = {leg.flight_id for leg in self.replaced}

        kept = [leg for leg in trip.legs if not trips.is_cancelled(leg.flight)]
        before = [leg.flight for leg in kept if leg.position < self.replaced[0].position]
        after = [leg.flight for leg in kept if leg.position > self.replaced[-1].position]
        self.inbound = before[-1] if before else None
        self.onward = after[0] if after else None
        self.last_departure = max(trip.now, first.departs) + settings.SEARCH_AFTER

        # A hop within one city is replaced like for like.
        is_local = self.destination in airports.same_city(self.origin)
        origins = {self.origin} if is_local else airports.same_city(self.origin)
        self.destinations = {self.destination} if is_local else airports.same_city(self.destination)
        self.ready = {airport: self._ready_at(airport, first) for airport in origins}

    @property
    def instead_of(self) -> str:
        """The flights booked here that the traveller would give up by choice, or nothing."""
        is_chosen = self.journey is self.trip.changeable
        return "+".join(leg.flight_id for leg in self.replaced) if is_chosen else ""

    def arguments(self, offer: Offer) -> Json:
        """What `rebook` takes for that offer, besides the booking."""
        if self.instead_of:
            return {"flight_id": offer.id, "instead_of": self.instead_of}
        return {"flight_id": offer.id}

    def notice_at(self, airport: str) -> timedelta:
        notice: timedelta = settings.MIN_NOTICE
        return notice if airport == self.origin else notice + settings.AIRPORT_TRANSFER

    def other_cabin(self, offer: Offer) -> str:
        """The cabin that a new flight has in place of the booking's, or nothing."""
        cabins = (hop.cabin for hop in offer.hops if hop.id not in self.own)
        return next((cabin for cabin in cabins if cabin != self.cabin), "")

    def can_start(self, hop: Hop) -> bool:
        return (
            hop.origin in self.ready and self.ready[hop.origin] < hop.departs <= self.last_departure
        )

    def can_end(self, hop: Hop) -> bool:
        if hop.destination not in self.destinations:
            return False
        if self.onward is None:
            return True
        change = trips.time_to_change(hop.destination, self.onward.origin)
        return hop.arrives + change <= self.onward.departs

    def _ready_at(self, airport: str, first: Flight) -> datetime:
        """A flight from `airport` must leave after this."""
        just = timedelta(microseconds=1)
        planned = min(first.scheduled_departs, self.replaced[0].stranded_at or first.departs)
        times = [self.trip.now + self.notice_at(airport), planned - settings.SEARCH_BEFORE - just]
        if self.inbound:
            change = trips.time_to_change(self.inbound.destination, airport)
            times.append(self.inbound.arrives + change - just)
        return max(times)


def need_of(trip: Trip) -> Need | None:
    journey = trip.to_rebook
    return Need(trip, journey) if journey else None


def offers(need: Need, wishes: Wishes) -> Iterator[Offer]:
    """Direct and one-stop, with seats for the whole party, in no order."""
    return joined(need, wishes, _direct(need, wishes) + _connecting(need, wishes))


def stops(need: Need) -> set[str]:
    """The airports at which some offer changes planes."""
    return {hop.origin for offer in offers(need, Wishes()) for hop in offer.hops[1:]}


def joined(need: Need, wishes: Wishes, hops: list[Hop]) -> Iterator[Offer]:
    """The offers that can be made of these flights."""
    hops = sorted(hops, key=attrgetter("departs"))
    finals: dict[str, list[Hop]] = defaultdict(list)
    for hop in hops:
        if (
            hop.origin not in need.ready
            and hop.origin not in need.destinations
            and need.can_end(hop)
        ):
            finals[hop.origin].append(hop)

    for first in hops:
        if not need.can_start(first) or not _leaves_as_wished(first, wishes):
            continue
        routes: list[tuple[Hop, ...]] = [(first,)] if need.can_end(first) else []
        if not wishes.direct_only:
            routes += [(first, second) for second in _onward(first, finals[first.destination])]
        for route in routes:
            if _goes_as_wished(route, need, wishes) and (offer := _priced(route, need)):
                yield offer


@dataclass(frozen=True)
class Shortlist:
    offers: list[Offer]
    """Best first. The cheapest and the earliest of all are always among them."""
    has_more: bool
    cheapest: Offer | None
    earliest: Offer | None


def shortlist(need: Need, wishes: Wishes, size: int = SHORTLIST) -> Shortlist:
    found = list(joined(need, wishes, _direct(need, wishes)))
    bounds = _bounds(need, wishes, found, size)
    found += joined(need, wishes, _connecting(need, wishes, *bounds))
    by_price, by_arrival = nsmallest(size, found, _by_price), nsmallest(size, found, _by_arrival)
    cheapest, earliest = (by_price[0], by_arrival[0]) if found else (None, None)
    need.journey.earliest_arrival[wishes] = earliest.hops[-1].arrives if earliest else None
    best = by_price if wishes.order == "cheapest" else by_arrival
    if size > 1 and (
        missing := [offer for offer in (cheapest, earliest) if offer and offer not in best]
    ):
        best[-1:] = missing
    return Shortlist(best, len(found) > size, cheapest, earliest)


def earliest_arrival(need: Need) -> datetime | None:
    """Of any flight on offer."""
    if Wishes() not in need.journey.earliest_arrival:
        shortlist(need, Wishes(), 1)
    return need.journey.earliest_arrival[Wishes()]


def _bounds(
    need: Need, wishes: Wishes, direct: list[Offer], size: int
) -> tuple[datetime, Decimal] | tuple[()]:
    """The arrival or the fare that a connection must match to get on a list full of `direct`.

    Between two hubs there are thousands of connections, and this spares reading most of them.
    """
    if len(direct) <= size:
        return ()
    late = nsmallest(size if wishes.order == "earliest" else 1, direct, key=_by_arrival)[-1]
    dear = nsmallest(size if wishes.order == "cheapest" else 1, direct, key=_by_price)[-1]
    if dear.currency != settings.CURRENCY:
        return ()
    return late.hops[0].arrives, dear.hops[0].price


def _by_price(offer: Offer) -> tuple[object, ...]:
    # Amounts in different currencies cannot be compared, so the operator's own comes first.
    currency = (offer.currency != settings.CURRENCY, offer.currency)
    return currency, offer.amount, offer.hops[-1].arrives, len(offer.hops), offer.hops


def _by_arrival(offer: Offer) -> tuple[object, ...]:
    return offer.hops[-1].arrives, len(offer.hops), offer.amount, offer.hops


def _direct(need: Need, wishes: Wishes) -> list[Hop]:
    found = timetable.direct(_ends(need, wishes), _party(need, wishes))
    return list(map(Hop._make, found))


def _connecting(
    need: Need, wishes: Wishes, by: datetime | None = None, fare: Decimal | None = None
) -> list[Hop]:
    """Flights to and from a place to change, that could arrive `by` or cost at most `fare`."""
    if wishes.direct_only:
        return []
    found = timetable.connecting(_ends(need, wishes), _party(need, wishes), by, fare)
    return list(map(Hop._make, found))


def _ends(need: Need, wishes: Wishes) -> Ends:
    start, end = min(need.ready.values()), need.last_departure
    if wishes.day and 2000 < wishes.day.year < 2200:
        midnight = datetime.combine(wishes.day, time.min, airports.zone(need.origin))
        start, end = (
            max(start, midnight - timedelta(hours=2)),
            min(end, midnight + timedelta(hours=26)),
        )
    last = end + LONGEST_FLIGHT + MAX_LAYOVER
    return Ends(list(need.ready), list(need.destinations), start, end, last)


def _party(need: Need, wishes: Wishes) -> Party:
    cabin = None if wishes.any_cabin else need.cabin
    return Party(need.trip.booking.passengers, cabin, list(need.own))


def _onward(first: Hop, finals: list[Hop]) -> list[Hop]:
    if first.arrives - first.departs > LONGEST_FLIGHT:
        return []
    departs = attrgetter("departs")
    start = bisect_left(finals, first.arrives + settings.MIN_CONNECTION, key=departs)
    return finals[start : bisect_right(finals, first.arrives + MAX_LAYOVER, key=departs)]


def _leaves_as_wished(first: Hop, wishes: Wishes) -> bool:
    if wishes.day is None and wishes.not_before is None and wishes.not_after is None:
        return True
    leaves = airports.local(first.departs, first.origin)
    is_in_hours = (wishes.not_before or time.min) <= leaves.time() <= (wishes.not_after or time.max)
    return is_in_hours and wishes.day in (None, leaves.date())


def _goes_as_wished(route: tuple[Hop, ...], need: Need, wishes: Wishes) -> bool:
    ends = (route[0].origin, route[-1].destination)
    if wishes.same_airports and ends != (need.origin, need.destination):
        return False
    if wishes.arrive_by:
        lands = airports.local(route[-1].arrives, route[-1].destination)
        if lands.replace(tzinfo=None) > wishes.arrive_by:
            return False
    if wishes.via and not _stops_at(route, wishes.via):
        return False
    if any(place.upper() in ends or _stops_at(route, place) for place in wishes.avoid):
        return False
    if not wishes.flight:
        return True
    known = {_plain(name) for hop in route for name in (hop.id, hop.number)}
    return all(_plain(part) in known for part in wishes.flight.split("+"))


def _stops_at(route: tuple[Hop, ...], place: str) -> bool:
    return any(_is_in(hop.origin, place) for hop in route[1:])


@lru_cache(maxsize=4096)
def _is_in(airport: str, place: str) -> bool:
    """`place` is an airport of its city, or the city's name: "Frankfurt" for Frankfurt am Main."""
    if place.upper() in airports.same_city(airport):
        return True
    words = re.split(r"[\s/,-]+", airports.city(airport))
    beginnings = (" ".join(words[: count + 1]) for count in range(len(words)))
    return any(names.same_surname(place, name) for name in beginnings)


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name)).upper()


def _priced(route: tuple[Hop, ...], need: Need) -> Offer | None:
    """None if it changes nothing, or if its prices cannot be added up."""
    new = [hop for hop in route if hop.id not in need.own]
    if not new or new[0].currency != new[-1].currency:
        return None
    fare = sum((hop.price for hop in new), Decimal(0))
    return Offer(route, fare * need.trip.booking.passengers, new[0].currency)
