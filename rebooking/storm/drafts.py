"""Working out a plan's lines from the records. Nothing here writes a row."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from django.db.models import Q

from approvals.models import Approval, Budget, Outcome, Use
from approvals.models.gate import ALLOWED
from approvals.quotes import Quote
from rebooking.storm import figures, lines, stranded
from rebooking.storm.choices import Choices, Timetable, airport_changes, has_a_flight
from rebooking.storm.figures import Figures, Seated
from rebooking.storm.models import Line
from rebooking.travel import AGENT, pricing
from rebooking.travel.search import Need

Report = Callable[[float], object]


@dataclass
class Party:
    need: Need
    choices: Choices
    taken: int | None = None
    """The index of its offer."""

    @property
    def size(self) -> int:
        return self.need.trip.booking.passengers

    @property
    def priority(self) -> tuple[int, int]:
        """Whoever is only delayed comes after all who have no flight."""
        return not has_a_flight(self.need), self.need.trip.booking.priority

    def take_first(self, indexes: Collection[int], seats: Counter[str]) -> int | None:
        """The first of those options that has room, taken out of `seats`."""
        for index in indexes:
            flights = self.choices.options[index].flights
            if all(seats[flight_id] >= self.size for flight_id in flights):
                seats.subtract(dict.fromkeys(flights, self.size))
                return index
        return None

    def seated(self, index: int | None) -> Seated:
        has_priority = self.need.trip.booking.priority > 0
        if index is None:
            return Seated(self.size, has_priority)
        offer, option = self.choices.offers[index], self.choices.options[index]
        fare = sum(hop.price for hop in offer.hops if hop.id in option.flights)
        changes_airport = bool(airport_changes(self.need, offer))
        return Seated(
            self.size, has_priority, option.delay, Decimal(fare) * self.size, changes_airport
        )

    @property
    def quote(self) -> Quote:
        assert self.taken is not None
        return pricing.offer_quote(self.need, self.choices.offer_for(self.need, self.taken))

    def line(self) -> Line:
        line = Line(booking_id=self.need.trip.booking.ref, passengers=self.size)
        if self.taken is None:
            line.state, line.why = Line.State.LEFT_OUT, self.choices.why_none
            return line
        option, offer = self.choices.options[self.taken], self.choices.offers[self.taken]
        quote = self.quote
        line.state, line.offer_id, line.amount = Line.State.PLANNED, offer.id, quote.amount
        line.summary, line.terms = str(quote.evidence["summary"]), lines.terms(quote)
        line.new_flight_ids, line.delay_minutes = list(option.flights), round(option.delay * 60)
        line.changes_airport = bool(airport_changes(self.need, offer))
        return line


class Draft(NamedTuple):
    lines: list[Line]
    figures: Figures
    first_come: Figures
    gap: float


def draft(flight_ids: Collection[str] | None, report: Report) -> Draft:
    """`report` is called often, with the share that is done."""
    from rebooking.storm import solver  # A process that never plans need not load HiGHS.

    chosen = None if flight_ids is None else set(flight_ids)
    everyone = list(parties(stranded.references(chosen), chosen, table := Timetable(), report))
    groups = defaultdict(list)
    for party in everyone:
        groups[party.priority, party.size, id(party.choices)].append(party)
    seating = solver.solve(
        [
            solver.Group(priority, size, len(like), like[0].choices.options)
            for (priority, size, _), like in groups.items()
        ],
        table.seats,
        lambda share: report(0.2 + 0.6 * share),
    )
    for like, taken in zip(groups.values(), seating.taken, strict=True):
        like.sort(key=lambda party: not party.need.trip.booking.needs)
        for party, index in zip(like, sorted(taken.elements()), strict=False):
            party.taken = index

    first_come = figures.of(_first_come(everyone, table.seats, report))
    in_order = []
    for party in sorted(everyone, key=lambda party: party.priority, reverse=True):
        in_order.append(party.line())
        report(0.85 + 0.15 * len(in_order) / len(everyone))
    planned = figures.of(party.seated(party.taken) for party in everyone)
    return Draft(in_order, planned, first_come, seating.gap)


def parties(
    refs: list[str], flight_ids: Collection[str] | None, table: Timetable, report: Report
) -> Iterator[Party]:
    """Those of them who are stranded. One that must be left alone has no choices."""
    left_alone = {
        **dict.fromkeys(_rejected(), Choices(why_none=Line.Why.REJECTED)),
        **dict.fromkeys(_asking(), Choices(why_none=Line.Why.OWN_CHOICE)),
        **dict.fromkeys(table.in_plans, Choices(why_none=Line.Why.OTHER_PLAN)),
    }
    for done, trip in enumerate(stranded.trips_of(refs)):
        report(0.2 * done / len(refs))
        if trip.disrupted and stranded.is_stranded(trip, flight_ids):
            need = Need(trip, trip.disrupted)
            yield Party(need, left_alone.get(trip.booking.ref) or table.choices(need))


def _rejected() -> Collection[str]:
    return Budget.objects.filter(agent=AGENT, frozen=True).values_list("subject", flat=True)


def _asking() -> Collection[str]:
    is_open = Q(outcome=Outcome.PENDING) | Q(outcome__in=ALLOWED, use=Use.UNUSED)
    requests = Approval.objects.filter(is_open, agent=AGENT, tool__in=["rebook", "refund_booking"])
    return requests.values_list("subject", flat=True)


def _first_come(everyone: list[Party], seats: Counter[str], report: Report) -> Iterator[Seated]:
    """Each in turn, by reference, takes the earliest arrival that has room."""
    seats, orders = seats.copy(), {}
    for party in everyone:
        report(0.85)
        if (key := id(party.choices)) not in orders:
            arrivals = [(o.hops[-1].arrives, len(o.hops), o.amount) for o in party.choices.offers]
            orders[key] = sorted(range(len(arrivals)), key=arrivals.__getitem__)
        yield party.seated(party.take_first(orders[key], seats))
