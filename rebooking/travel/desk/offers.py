"""What else could be booked, and how it differs from what was proposed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple
from urllib.parse import urlencode

from approvals.models import Approval
from approvals.money import money
from approvals.quotes import Json, Quote
from rebooking.travel import pricing, search, stays, wording
from rebooking.travel.trips import Booked, Trip

Legs = Sequence[dict[str, Any]]

NAMED_BY = {"rebook": "flight_id", "add_hotel": "hotel_id", "cancel_hotel": "hotel_id"}
"""The argument that names each tool's offer."""
SWAPPABLE = ("rebook", "add_hotel")


@dataclass(frozen=True)
class Option:
    tool: str
    quote: Quote
    saving: Decimal = Decimal(0)
    later: timedelta | None = None
    arguments: Json = field(default_factory=dict)

    @property
    def query(self) -> str:
        """For the page that orders it from a case."""
        more = {
            name: value for name, value in self.arguments.items() if name != NAMED_BY[self.tool]
        }
        return urlencode({"tool": self.tool, "offer": self.quote.offer_id, **more})

    @property
    def price_difference(self) -> str:
        amount = money(abs(self.saving), self.quote.currency)
        return f"{amount} {'cheaper' if self.saving > 0 else 'more'}" if self.saving else ""

    @property
    def arrival_difference(self) -> str:
        return "" if self.later is None else _lateness(self.later)

    @property
    def in_words(self) -> str:
        quote = self.quote
        price = "" if quote.amount is None else money(quote.amount, quote.currency)
        parts = (quote.evidence["summary"], price, self.price_difference, self.arrival_difference)
        return " · ".join(str(part) for part in parts if part)


class Comparison(NamedTuple):
    current: Legs
    proposed: Legs
    differences: list[str]


class Lodged(NamedTuple):
    stay: Booked
    useless: Booked | None
    cancellable: Booked | None

    @property
    def to_cancel(self) -> Booked | None:
        return self.useless or self.cancellable


def compare(current: Legs, proposed: Legs) -> Comparison:
    """Each proposed leg gains `changed`, the names of its fields that differ."""
    if not (current and proposed):
        return Comparison(current, proposed, [])
    marked = [{**leg, "changed": set[str]()} for leg in proposed]
    ends = [(0, "origin"), (0, "departs"), (0, "cabin"), (-1, "destination"), (-1, "arrives")]
    ends += [(-1, "departs")] if current[-1]["origin"] == proposed[-1]["origin"] else []
    for end, name in ends:
        if current[end][name] != proposed[end][name]:
            marked[end]["changed"].add(name)

    differences = [_lateness(_arrival(proposed) - _arrival(current))]
    if len(proposed) != len(current):
        stops = len(proposed) - 1
        differences.append(wording.count(stops, "stop") if stops else "Now direct")
    named = {"origin": (0, "Leaves from"), "destination": (-1, "Lands at"), "cabin": (0, "In")}
    for name, (end, words) in named.items():
        if name in marked[end]["changed"]:
            differences.append(f"{words} {proposed[end][name]}, not {current[end][name]}")
    return Comparison(current, marked, differences)


def legs_in_words(legs: Legs) -> list[str]:
    def local(moment: str) -> str:
        return moment[:16].replace("T", " ")

    return [
        f"{leg['number']}, {leg['origin']} {local(leg['departs'])} to "
        f"{leg['destination']} {local(leg['arrives'])}, {leg['status']}"
        for leg in legs
    ]


def flights_for(trip: Trip, wishes: search.Wishes, size: int) -> list[Option]:
    """Each is compared with the arrival that the booking has now."""
    if not (need := search.need_of(trip)):
        return []
    planned = need.replaced[-1].flight.arrives
    return [
        Option(
            "rebook",
            pricing.offer_quote(need, offer),
            later=offer.hops[-1].arrives - planned,
            arguments=need.arguments(offer),
        )
        for offer in search.shortlist(need, wishes, size).offers
    ]


def hotels_for(trip: Trip) -> list[Option]:
    return [Option("add_hotel", pricing.stay_quote(trip, stay)) for stay in stays.available(trip)]


def refund_for(trip: Trip) -> list[Option]:
    return [Option("refund_booking", pricing.refund_quote(trip))] if trip.to_fly else []


def stays_of(trip: Trip) -> list[Lodged]:
    ahead = {stay.change: stay for stay in stays.cancellable(trip)}
    useless = {stay.change: stay for stay in stays.useless(trip)}
    return [Lodged(stay, useless.get(stay.change), ahead.get(stay.change)) for stay in trip.stays]


def instead_of(approval: Approval, trip: Trip) -> list[Option]:
    """Cheapest first, and always with the earliest."""
    if approval.tool == "rebook":
        found = flights_for(trip, search.Wishes(order="cheapest"), size=5)
        quotes = [option.quote for option in found]
    else:
        quotes = _same_stay_elsewhere(trip, pricing.stay_wishes(approval.arguments))
    others = [quote for quote in quotes if quote.offer_id != approval.offer_id]
    return [_against(approval, quote) for quote in others]


def _same_stay_elsewhere(trip: Trip, wishes: stays.Wishes) -> list[Quote]:
    return [pricing.stay_quote(trip, stay) for stay in stays.available(trip, 3, wishes)]


def _against(approval: Approval, quote: Quote) -> Option:
    saving, later = Decimal(0), None
    is_comparable = quote.currency == approval.currency
    if is_comparable and approval.amount is not None and quote.amount is not None:
        saving = approval.amount - quote.amount
    facts: dict[str, Any] = quote.facts
    if approval.facts.get("legs"):
        later = _arrival(facts["legs"]) - _arrival(approval.facts["legs"])
    return Option(approval.tool, quote, saving, later)


def _arrival(legs: Legs) -> datetime:
    return datetime.fromisoformat(legs[-1]["arrives"])


def _lateness(gap: timedelta) -> str:
    if not (minutes := int(abs(gap).total_seconds()) // 60):
        return "Arrives at the same time"
    parts = zip(divmod(minutes, 60), ("h", "min"), strict=True)
    length = " ".join(f"{number} {unit}" for number, unit in parts if number)
    return f"Arrives {length} {'later' if gap > timedelta(0) else 'earlier'}"
