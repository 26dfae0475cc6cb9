"""Search against trying every flight and every pair, on networks made from a seed.

The oracle follows docs/trips.md with the default settings, and calls none of the product's code.
"""

import random
from datetime import time, timedelta
from decimal import Decimal
from itertools import permutations
from zoneinfo import ZoneInfo

import pytest
import time_machine

from approvals.errors import Unavailable
from rebooking.travel import pricing, search, trips
from rebooking.travel.models import Flight, SeatClaim
from tests.travel.world import NOW, book, cancelled, flight

CITY = {"LHR": "London", "LGW": "London", "CDG": "Paris", "ORY": "Paris"}
CITY |= {"DUB": "Dublin", "AMS": "Amsterdam", "OSL": "Oslo"}
MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)
ROUTES = [f"{a}-{b}" for a, b in permutations(CITY, 2)]
USEFUL = [route for route in ROUTES if route[:3] in "LHR LGW" or route[4:] in "CDG ORY"]


class World:
    """A party whose flight from LHR to CDG is cancelled, with or without flights around it."""

    def __init__(self, seed):
        rng = self.rng = random.Random(seed)
        self.party = rng.choice([1, 1, 2, 4])
        self.lost = cancelled("LOST", "LHR-CDG", rng.choice([1, 3, 20]), price=1)
        self.inbound = rng.random() < 0.3 and flight("IN", "MAD-LHR", -1, 0.5)
        self.back = rng.random() < 0.5 and flight("BACK", "CDG-MAD", rng.choice([50, 70]))
        book(*[f.id for f in (self.inbound, self.lost, self.back) if f], passengers=self.party)

        # Quarter hours and few prices put many flights exactly on a limit, or level with others.
        routes = ROUTES + USEFUL * 3 + ["LHR-CDG"] * rng.choice([0, 0, 40])
        hours = rng.choice([12, 40, 125])
        self.flights = [self._flight(n, rng.choice(routes), hours) for n in range(110)]
        Flight.objects.bulk_create(self.flights)
        self.taken = {f.id: rng.choice([-1, 1, 3]) for f in rng.sample(self.flights, 25)}
        SeatClaim.objects.bulk_create(
            SeatClaim(flight_id=pk, seats=seats, approval_id=n, sold_at=rng.choice([None, NOW]))
            for n, (pk, seats) in enumerate(self.taken.items())
        )

    def _flight(self, number, route, hours):
        rng = self.rng
        departs = NOW + 15 * MINUTE * rng.randint(-4, hours * 4)
        return Flight(
            id=f"F{number}",
            number=f"F{number}",
            origin=route[:3],
            destination=route[4:],
            departs=departs,
            scheduled_departs=departs,
            arrives=departs + 15 * MINUTE * rng.randint(2, 12),
            status=rng.choice(["scheduled"] * 7 + ["delayed", "cancelled"]),
            cabin=rng.choice(["economy"] * 8 + ["business"]),
            seats=rng.choice([0, 1, 2, 4, 9, 9, 9]),
            price=Decimal("10.10") * rng.randint(1, 12),
            currency=rng.choice(["USD"] * 12 + ["EUR"]),
        )

    def wishes(self):
        rng = self.rng
        return search.Wishes(
            order=rng.choice(["earliest", "cheapest"]),
            day=rng.choice([None, None, (NOW + timedelta(rng.randint(0, 1))).date()]),
            not_before=rng.choice([None, None, time(rng.randint(6, 16))]),
            direct_only=rng.random() < 0.2,
            same_airports=rng.random() < 0.2,
            any_cabin=rng.random() < 0.3,
            not_after=rng.choice([None, None, None, time(rng.randint(10, 22))]),
            arrive_by=rng.choice(
                [None, None, NOW.replace(tzinfo=None) + HOUR * rng.randint(6, 60)]
            ),
            avoid=rng.choice([(), (), (), ("dublin",), ("AMS", "Oslo"), ("lgw",)]),
            via=rng.choice([""] * 8 + ["Amsterdam", "dub"]),
        )

    def every_route(self):
        pairs = [(a, b) for a, b in permutations(self.flights, 2) if a.destination == b.origin]
        return [(f,) for f in self.flights] + pairs

    def allows(self, route, wishes):
        first, last = route[0], route[-1]
        if (CITY[first.origin], CITY[last.destination]) != ("London", "Paris"):
            return False
        across_london = 2 * HOUR * (first.origin != "LHR")
        across_paris = 2 * HOUR * (last.destination != "CDG")
        leaves = first.departs.astimezone(ZoneInfo("Europe/London"))
        stop = {name.lower() for f in route[1:] for name in (f.origin, CITY[f.origin])}
        rules = [
            all(f.status != "cancelled" for f in route),
            all(f.seats - self.taken.get(f.id, 0) >= self.party for f in route),
            first.currency == last.currency,
            first.departs > NOW + 45 * MINUTE + across_london,
            -12 * HOUR <= first.departs - self.lost.departs <= 96 * HOUR,
            not self.inbound or first.departs >= self.inbound.arrives + 45 * MINUTE + across_london,
            not self.back or last.arrives + 45 * MINUTE + across_paris <= self.back.departs,
            wishes.any_cabin or all(f.cabin == "economy" for f in route),
            not (wishes.same_airports and (across_london or across_paris)),
            wishes.day in (None, leaves.date()),
            wishes.not_before is None or leaves.time() >= wishes.not_before,
            wishes.not_after is None or leaves.time() <= wishes.not_after,
            wishes.arrive_by is None
            or last.arrives <= wishes.arrive_by.replace(tzinfo=ZoneInfo("Europe/Paris")),
            not ("lgw" in wishes.avoid and across_london),
            not stop & {place.lower() for place in wishes.avoid},
            not wishes.via or wishes.via.lower() in stop,
        ]
        if len(route) == 2:
            rules += [
                not wishes.direct_only,
                CITY[first.destination] not in ("London", "Paris"),
                45 * MINUTE <= last.departs - first.arrives <= 12 * HOUR,
            ]
        return all(rules)

    def cost(self, route):
        return route[0].currency != "USD", sum(f.price for f in route) * self.party


def name(route):
    return "+".join(f.id for f in route)


@pytest.fixture(autouse=True)
def stopped_clock():
    with time_machine.travel(NOW, tick=False):
        yield


@pytest.mark.parametrize("seed", range(40))
def test_search_and_rebook_agree_with_brute_force(seed):
    world = World(seed)
    routes = world.every_route()
    need = search.need_of(trips.load("B"))

    for wishes in [search.Wishes(), search.Wishes("cheapest"), *(world.wishes() for _ in range(8))]:
        expected = {name(route): route for route in routes if world.allows(route, wishes)}
        found = sorted((offer.id, offer.amount) for offer in search.offers(need, wishes))
        assert found == sorted((pk, world.cost(route)[1]) for pk, route in expected.items())

        best = search.shortlist(need, wishes)
        listed = [offer.id for offer in best.offers]
        assert len(set(listed)) == len(listed) == min(len(expected), 5)
        assert best.has_more == (len(expected) > 5)
        if not expected:
            continue
        cost = {pk: world.cost(route) for pk, route in expected.items()}
        arrival = {pk: route[-1].arrives for pk, route in expected.items()}
        assert cost[best.cheapest.id] == min(cost.values())
        assert arrival[best.earliest.id] == min(arrival.values())
        assert {best.cheapest.id, best.earliest.id} <= set(listed)
        rank = cost if wishes.order == "cheapest" else arrival
        assert [rank[pk] for pk in listed[:4]] == sorted(rank.values())[:4]

    # What `rebook` accepts: some of what is allowed, and some near misses.
    anything = search.Wishes(any_cabin=True)
    near = [r for r in routes if r[0].origin in "LHR LGW" and r[-1].destination in "CDG ORY"]
    allowed = [route for route in near if world.allows(route, anything)]
    assert allowed
    for route in allowed[:8] + world.rng.sample(near, 14) + world.rng.sample(routes, 3):
        try:
            amount = pricing.quote("rebook", {"booking_ref": "B", "flight_id": name(route)}).amount
        except Unavailable:
            amount = "refused"
        assert amount == (world.cost(route)[1] if route in allowed else "refused"), name(route)
