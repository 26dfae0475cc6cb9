"""What the search offers to each of thousands of bookings, from one reading of the timetable."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from statistics import median

from django.utils import timezone

from approvals import policy
from rebooking.storm import plans
from rebooking.storm.models import Line
from rebooking.storm.options import Option
from rebooking.travel import AGENT, pricing, search, stock
from rebooking.travel.models import Flight
from rebooking.travel.search import Need, Offer
from rebooking.travel.timetable import Hop

# What counts as much as so many hours of delay.
AIRPORT_CHANGE_HOURS = 3
STOP_HOURS = 1
USUAL_FARE_HOURS = 6
# Between two hubs there are thousands of connections. Past this many, only each flight's best stay.
CONNECTIONS = 200
BEST_FOR_A_FLIGHT = 3


@dataclass
class Choices:
    """The offers for one need, whatever seats they have left. Like needs share one of these."""

    offers: list[Offer] = field(default_factory=list)
    """Each priced for the need that came first. `offer_for` gives another's."""
    options: list[Option] = field(default_factory=list)
    """The same, as the solver sees them."""
    why_none: Line.Why = Line.Why.NO_FLIGHT
    """Why a booking that gets none of them is left out."""

    def offer_for(self, need: Need, index: int) -> Offer:
        hops = self.offers[index].hops
        return next(o for o in search.joined(need, search.Wishes(), list(hops)) if o.hops == hops)


class Timetable:
    """Every flight still to leave, with the seats that are neither taken nor in a live plan."""

    def __init__(self) -> None:
        self._routes: dict[str, dict[str, list[Hop]]] = defaultdict(lambda: defaultdict(list))
        self._known: dict[object, Choices] = {}
        self._rules = policy.of(AGENT)
        self.seats: Counter[str] = Counter()
        self.in_plans: set[str] = set()
        """The bookings that those plans have seats for."""
        # Plans are read first: a line that is bought meanwhile counts twice, and never not at all.
        lines = Line.objects.filter(plan__in=plans.live(), state=Line.State.PLANNED)
        for ref, size, flight_ids in lines.values_list("booking", "passengers", "new_flight_ids"):
            self.in_plans.add(ref)
            self.seats.subtract(dict.fromkeys(flight_ids, size))
        flights = Flight.objects.filter(departs__gt=timezone.now())
        flights = flights.exclude(status=Flight.Status.CANCELLED).order_by("pk")
        for *columns, left in flights.values_list(*Hop._fields, stock.seats_left()):
            hop = Hop._make(columns)
            self._routes[hop.origin][hop.destination].append(hop)
            self.seats[hop.id] += left

    def fits(self, option: Option, size: int) -> bool:
        return all(self.seats[flight_id] >= size for flight_id in option.flights)

    def choices(self, need: Need) -> Choices:
        size = need.trip.booking.passengers if self._may_deny else None
        flights = tuple(leg.flight_id for leg in need.replaced)
        like = (flights, *need.ready.items(), need.onward, need.cabin, has_a_flight(need), size)
        if like not in self._known:
            self._known[like] = self._find(need)
        return self._known[like]

    def _find(self, need: Need) -> Choices:
        offers = list(search.joined(need, search.Wishes(), list(self._hops(need))))
        why = Line.Why.NO_SEATS if offers else Line.Why.NO_FLIGHT
        for reason, is_usable in (
            (Line.Why.CURRENCY, lambda offer: offer.currency == self._rules.limit.currency),
            (Line.Why.DENIED, lambda offer: not (self._may_deny and self._is_denied(need, offer))),
        ):
            if offers and not (offers := list(filter(is_usable, offers))):
                why = reason
        if has_a_flight(need):
            arrives, why = need.replaced[-1].flight.arrives, Line.Why.KEEPS_FLIGHT
            offers = [offer for offer in offers if offer.hops[-1].arrives < arrives]

        planned = planned_arrival(need)
        options = ((self._option(need, offer, planned), offer) for offer in offers)
        ranked = sorted(
            (pair for pair in options if self.fits(pair[0], 1)),
            key=lambda pair: pair[0].delay + pair[0].penalty,
        )
        found, seen = Choices(why_none=why), Counter[str]()
        for option, offer in ranked:
            is_needed = any(seen[flight_id] < BEST_FOR_A_FLIGHT for flight_id in option.flights)
            if is_needed or len(found.offers) < CONNECTIONS:
                seen.update(option.flights)
                found.options.append(option)
                found.offers.append(offer)
        return found

    def _hops(self, need: Need) -> Iterator[Hop]:
        """The flights that a direct or one-stop route could use."""
        stops = set()
        for origin in need.ready:
            for stop, hops in self._routes[origin].items():
                if stop in need.destinations or need.destinations & self._routes[stop].keys():
                    stops.add(stop)
                    yield from (hop for hop in hops if _is_open_to(need, hop))
        for stop in sorted(stops - need.destinations - need.ready.keys()):
            for destination in sorted(need.destinations & self._routes[stop].keys()):
                yield from (h for h in self._routes[stop][destination] if _is_open_to(need, h))

    def _option(self, need: Need, offer: Offer, planned: datetime) -> Option:
        fare = float(offer.amount) / need.trip.booking.passengers
        penalty = AIRPORT_CHANGE_HOURS * airport_changes(need, offer)
        penalty += STOP_HOURS * (len(offer.hops) - 1)
        return Option(
            flights=tuple(hop.id for hop in offer.hops if hop.id not in need.own),
            delay=max((offer.hops[-1].arrives - planned) / timedelta(hours=1), 0),
            penalty=penalty + USUAL_FARE_HOURS * fare / self._usual_fare,
        )

    @cached_property
    def _usual_fare(self) -> float:
        """So that money weighs the same in any currency."""
        hops = (hop for ends in self._routes.values() for hops in ends.values() for hop in hops)
        currency = self._rules.limit.currency
        return median([float(h.price) for h in hops if h.price and h.currency == currency] or [1])

    @cached_property
    def _may_deny(self) -> bool:
        tool = self._rules.tool("rebook")
        return tool.review == "deny" or any(one.then == "deny" for one in tool.thresholds)

    def _is_denied(self, need: Need, offer: Offer) -> bool:
        facts = pricing.offer_quote(need, offer).facts
        return bool(self._rules.denial("rebook", {"flight_id": offer.id}, facts))


def _is_open_to(need: Need, hop: Hop) -> bool:
    return hop.cabin == need.cabin or hop.id in need.own


def has_a_flight(need: Need) -> bool:
    """It is only late, so they get there even without a new seat."""
    return need.journey.disruption == "delayed"


def planned_arrival(need: Need) -> datetime:
    last = need.replaced[-1].flight
    return last.arrives - (last.departs - last.scheduled_departs)


def airport_changes(need: Need, offer: Offer) -> int:
    return (offer.hops[0].origin != need.origin) + (offer.hops[-1].destination != need.destination)
