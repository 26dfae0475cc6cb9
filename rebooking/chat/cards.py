"""The flights and hotels that a traveller can tap. A card never carries a price."""

from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from django.core import signing

from approvals import gate
from approvals.errors import Invalid
from approvals.quotes import Json, Quote
from rebooking.travel import AGENT, pricing, search, stays
from rebooking.travel.search import Need, Wishes
from rebooking.travel.trips import Trip

FIRST = 3
MOST = 8


class Choice(NamedTuple):
    """What a tap asks for. It travels in the card, signed."""

    tool: str
    arguments: Json
    words: str
    shown: str


@dataclass(eq=False)
class Card:
    choice: Choice
    quote: Quote
    name: str
    lateness: timedelta = timedelta(0)
    """Its arrival, against the one that was planned."""
    is_earliest: bool = False
    keeps_airports: bool = True
    needs_review: bool = True

    @property
    def is_flight(self) -> bool:
        return self.choice.tool == "rebook"

    @property
    def token(self) -> str:
        return _signer(self.quote.subject).sign_object(self.choice)


@dataclass(frozen=True)
class Cards:
    flights: list[Card]
    more_flights: list[Card]
    hotels: list[Card]


def read(ref: str, token: str) -> Choice:
    try:
        return Choice(*_signer(ref).unsign_object(token))
    except signing.BadSignature:
        raise Invalid(
            "That option is not one of yours. Reload the page and choose again."
        ) from None


def on_offer(trip: Trip, wishes: Wishes) -> Cards:
    flights = _flights(Need(trip, trip.disrupted), wishes) if trip.disrupted else []
    hotels = [
        _card("add_hotel", pricing.stay_quote(trip, s), s.hotel.name, hotel_id=s.hotel.id, nights=1)
        for s in (stays.available(trip) if trip.status != "confirmed" else [])
    ]
    if both := flights + hotels:
        verdicts = gate.preview(AGENT, trip.booking.ref, [(c.choice.tool, c.quote) for c in both])
        for card, verdict in zip(both, verdicts, strict=True):
            card.needs_review = not verdict.allowed
    first = _first(flights)
    return Cards(first, [card for card in flights if card not in first], hotels)


def _first(flights: list[Card]) -> list[Card]:
    """The best, the best with no wait and the best between the same airports, in their order."""
    instant = [at for at, card in enumerate(flights) if not card.needs_review]
    alike = [at for at, card in enumerate(flights) if card.keeps_airports]
    places = dict.fromkeys([*instant[:1], *alike[:1], *range(len(flights))])
    return [flights[at] for at in sorted(list(places)[:FIRST])]


def _flights(need: Need, wishes: Wishes) -> list[Card]:
    found = search.shortlist(need, wishes, MOST)
    if not found.offers and wishes != Wishes():
        return _flights(need, Wishes())
    last = need.replaced[-1].flight
    planned = last.arrives - (last.departs - last.scheduled_departs)
    flights = []
    for offer in found.offers:
        name = " and ".join(hop.number for hop in offer.hops)
        card = _card("rebook", pricing.offer_quote(need, offer), name, flight_id=offer.id)
        card.lateness = offer.hops[-1].arrives - planned
        card.is_earliest = offer == found.earliest and len(found.offers) > 1 and wishes == Wishes()
        ends = (offer.hops[0].origin, offer.hops[-1].destination)
        card.keeps_airports = ends == (need.origin, need.destination)
        flights.append(card)
    return flights


def _card(tool: str, quote: Quote, name: str, **chosen: str | int) -> Card:
    arguments: Json = {"booking_ref": quote.subject, **chosen}
    choice = Choice(tool, arguments, f"Book {quote.evidence['summary']}.", quote.fingerprint)
    return Card(choice, quote, name)


def _signer(ref: str) -> signing.Signer:
    return signing.Signer(salt=f"{__name__} {ref}")
