"""Plans for small random storms, against trying every way to seat them."""

import random
from collections import Counter
from datetime import timedelta
from itertools import product
from statistics import median

import pytest

from rebooking.storm import drafts
from rebooking.travel import search, trips
from rebooking.travel.models import Booking, Flight, Leg
from tests.travel.world import NOW, book, cancelled, flight

ROUTES = ["LHR-BER", "LGW-BER", "LHR-AMS", "AMS-BER", "LHR-MAD", "AMS-MAD"]


def make_storm(rng):
    cancelled("X-BER", "LHR-BER", 3)
    cancelled("X-MAD", "LHR-MAD", 5)
    cancelled("X-AMS", "LHR-AMS", 4)
    flight("ONWARD", "AMS-BER", 10, seats=rng.randint(0, 3))
    for number in range(7):
        route = rng.choice(ROUTES)
        leaves = rng.randint(3, 9) + 5 * route.startswith("AMS")
        flight(f"F{number}", route, leaves, price=rng.randint(50, 400), seats=rng.randint(1, 5))
    for number in range(6):
        legs = rng.choice([["X-BER"], ["X-BER"], ["X-MAD"], ["X-AMS"], ["X-AMS", "ONWARD"]])
        party = {"passengers": rng.choice([1, 1, 2, 3]), "priority": rng.choice([0, 0, 1, 4])}
        book(*legs, ref=f"B{number}", **party)


class Oracle:
    """It takes its offers from the search, and its weights from docs/plans.md."""

    def __init__(self):
        self.bookings = list(Booking.objects.order_by("pk"))
        self.seats = dict(Flight.objects.values_list("pk", "seats"))
        self.priorities = sorted({booking.priority for booking in self.bookings})
        fares = Flight.objects.exclude(status="cancelled").values_list("price", flat=True)
        self.usual_fare = float(median(fares))
        self.offers = [dict(self._offers(booking)) for booking in self.bookings]

    def _offers(self, booking):
        need = search.need_of(trips.load(booking.ref))
        weight = 1 + self.priorities.index(booking.priority) / max(len(self.priorities) - 1, 1)
        for offer in search.offers(need, search.Wishes()):
            first, last = offer.hops[0], offer.hops[-1]
            late = max((last.arrives - need.replaced[-1].flight.arrives) / timedelta(hours=1), 0)
            hours = weight * late + 3 * (first.origin != "LHR") + len(offer.hops) - 1
            hours = hours * booking.passengers + 6 * float(offer.amount) / self.usual_fare
            yield offer.id, (hours, [hop.id for hop in offer.hops if hop.id not in need.own])

    def worth(self, chosen):
        """Passengers by priority, and then the hours, so that more is better. None if oversold."""
        sold, placed, total = Counter(), Counter(), 0
        for booking, offers, offer_id in zip(self.bookings, self.offers, chosen, strict=True):
            if offer_id:
                hours, flight_ids = offers[offer_id]
                sold.update(dict.fromkeys(flight_ids, booking.passengers))
                placed[booking.priority] += booking.passengers
                total += hours
        if any(seats > self.seats[pk] for pk, seats in sold.items()):
            return None
        return (*(placed[priority] for priority in reversed(self.priorities)), -total)

    def best(self):
        every_way = product(*(["", *offers] for offers in self.offers))
        return max(filter(None, map(self.worth, every_way)))


def test_a_plan_is_the_best_of_every_way_to_seat_a_small_storm(clock):
    clock.move_to(NOW)
    seen = Counter()
    for seed in range(60):
        for model in (Leg, Booking, Flight):
            model.objects.all().delete()
        make_storm(random.Random(seed))
        oracle, draft = Oracle(), drafts.draft(None, lambda _: None)

        chosen = [line.offer_id for line in sorted(draft.lines, key=lambda line: line.booking_id)]
        assert oracle.worth(chosen) == pytest.approx(oracle.best()), seed
        assert draft.gap < 1e-6
        seen["connections"] += any("+" in offer_id for offer_id in chosen)
        seen["contests"] += draft.figures.placed != draft.first_come.placed
    assert min(seen.values()) >= 10, seen
