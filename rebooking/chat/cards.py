"""What a traveller can tap: flights, hotels, a stay to cancel, a refund. No card has a price."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

from django.core import signing

from approvals import gate
from approvals.errors import Invalid, Unavailable
from approvals.quotes import Json, Quote
from rebooking.assistant import wishes as stored
from rebooking.chat import filters
from rebooking.travel import AGENT, pricing, search, stays, wording
from rebooking.travel.search import Need, Wishes
from rebooking.travel.trips import Booked, Trip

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
    stay: Booked | None = None
    """The nights that it would cancel."""

    @property
    def is_flight(self) -> bool:
        return self.choice.tool == "rebook"

    @property
    def token(self) -> str:
        return _signer(self.quote.subject).sign_object(self.choice)


@dataclass
class Section:
    """The flights or the hotels, with what they are chosen by."""

    cards: list[Card]
    fields: str = ""
    filters: dict[str, str] = field(default_factory=dict)
    problem: str = ""
    """Why nothing fits the filters."""
    is_open: bool = False
    more: list[Card] = field(default_factory=list)


@dataclass(frozen=True)
class Cards:
    flights: Section | None
    hotels: Section | None
    can_change: bool
    hides_hotels: bool
    stays: list[Card]
    useless: list[Card]
    refund: Card | None


def read(ref: str, token: str) -> Choice:
    try:
        return Choice(*_signer(ref).unsign_object(token))
    except signing.BadSignature:
        raise Invalid(
            "That option is not one of yours. Reload the page and choose again."
        ) from None


def on_offer(trip: Trip, kept: Json, barred: Collection[str], *, is_changing: bool) -> Cards:
    """`kept` is the conversation's wishes, and `barred` the tools that must wait for a request."""
    is_helped = trip.status not in ("confirmed", "refunded")
    journey = trip.disrupted or (trip.changeable if is_changing else None)
    flights = hotels = refund = None
    if journey and "rebook" not in barred:
        flights = _flights(Need(trip, journey), stored.load(kept) if kept else Wishes())
    may_stay = is_helped and "add_hotel" not in barred
    # A crowd's pages wait for a reviewer, so they look for hotels only when asked to.
    hides_hotels = may_stay and bool(barred) and filters.STAY not in kept
    if may_stay and not hides_hotels:
        hotels = _hotels(trip, filters.stay_wishes(kept), is_asked=filters.STAY in kept)
    _apply_policy(trip, [section for section in (flights, hotels) if section])
    if flights:
        first = _first(flights.cards)
        flights.cards, flights.more = first, [one for one in flights.cards if one not in first]
    if is_helped and trip.to_fly and "refund_booking" not in barred:
        quote = pricing.quote_for(trip, "refund_booking", {}, None)
        refund = _card("refund_booking", quote, "", {}, "Refund my booking, and end my trip.")
    may_cancel = trip.stays and "cancel_hotel" not in barred
    return Cards(
        flights,
        hotels,
        can_change=bool(trip.changeable and not flights and "rebook" not in barred),
        hides_hotels=hides_hotels,
        stays=[_cancellation(trip, one) for one in stays.cancellable(trip)] if may_cancel else [],
        useless=[_cancellation(trip, one) for one in stays.useless(trip)] if may_cancel else [],
        refund=refund,
    )


def _apply_policy(trip: Trip, sections: list[Section]) -> None:
    """Mark the cards that need no reviewer, and drop those that the policy denies."""
    if not (cards := [card for section in sections for card in section.cards]):
        return
    calls = [(card.choice.tool, card.quote, card.choice.arguments) for card in cards]
    verdicts = dict(zip(cards, gate.preview(AGENT, trip.booking.ref, calls), strict=True))
    for card in cards:
        card.needs_review = not verdicts[card].allowed
    for section in sections:
        section.cards = [card for card in section.cards if not verdicts[card].is_denied]


def _first(flights: list[Card]) -> list[Card]:
    """The best, the best with no wait and the best between the same airports, in their order."""
    instant = [at for at, card in enumerate(flights) if not card.needs_review]
    alike = [at for at, card in enumerate(flights) if card.keeps_airports]
    places = dict.fromkeys([*instant[:1], *alike[:1], *range(len(flights))])
    return [flights[at] for at in sorted(list(places)[:FIRST])]


def _flights(need: Need, wishes: Wishes) -> Section:
    section = Section([], filters=filters.labels(wishes))
    found, is_all = search.shortlist(need, wishes, MOST), not section.filters
    if not (found.offers or is_all):
        found, is_all = search.shortlist(need, Wishes(), MOST), True
        section.problem = "No flight fits these filters. These are the ones that have room."
    last = need.replaced[-1].flight
    planned = last.arrives - (last.departs - last.scheduled_departs)
    for offer in found.offers:
        name = " and ".join(hop.number for hop in offer.hops)
        card = _card("rebook", pricing.offer_quote(need, offer), name, need.arguments(offer))
        card.lateness = offer.hops[-1].arrives - planned
        card.is_earliest = is_all and offer == found.earliest and len(found.offers) > 1
        ends = (offer.hops[0].origin, offer.hops[-1].destination)
        card.keeps_airports = ends == (need.origin, need.destination)
        section.cards.append(card)
    if len(found.offers) > 1 or section.filters:
        stops = {hop.origin for offer in found.offers for hop in offer.hops[1:]}
        section.fields = filters.flight_fields(need, wishes, stops)
    return section


def _hotels(trip: Trip, wishes: stays.Wishes, *, is_asked: bool) -> Section | None:
    found, firsts = stays.available(trip, wishes=wishes), stays.first_nights(trip)
    if not (firsts and (found or trip.stays or is_asked)):
        return None
    cards = [
        _card("add_hotel", pricing.stay_quote(trip, stay), stay.hotel.name, stay.arguments)
        for stay in found
    ]
    section = Section(cards, filters.stay_fields(min(firsts.values()), wishes, not trip.disrupted))
    section.is_open = is_asked
    if not found or (is_asked and found[0].hotel.airport != next(iter(firsts))):
        try:
            stays.wished(trip, wishes)
        except Unavailable as why:
            section.problem = str(why)
    return section


def _cancellation(trip: Trip, stay: Booked) -> Card:
    quote, words = pricing.cancellation_quote(trip, stay), f"Cancel {wording.booked(stay)}."
    card = _card("cancel_hotel", quote, stay.hotel.name, stay.arguments, words)
    card.stay = stay
    return card


def _card(tool: str, quote: Quote, name: str, chosen: Json, words: str = "") -> Card:
    arguments: Json = {"booking_ref": quote.subject, **chosen}
    words = words or f"Book {quote.evidence['summary']}."
    return Card(Choice(tool, arguments, words, quote.fingerprint), quote, name)


def _signer(ref: str) -> signing.Signer:
    return signing.Signer(salt=f"{__name__} {ref}")
