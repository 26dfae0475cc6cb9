"""Quotes for the tools that change a booking, from our records alone."""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import Any
from uuid import UUID

from django.conf import settings

from approvals.errors import Invalid, Unavailable
from approvals.quotes import Json, Quote
from rebooking.travel import airports, names, search, stays, stock, trips, wording
from rebooking.travel.models import Change, Flight, Hotel
from rebooking.travel.search import Need, Offer
from rebooking.travel.stays import Stay
from rebooking.travel.timetable import Hop
from rebooking.travel.trips import Booked, Trip

FREE_CHANGES = 2
"""How often a flight that was booked here may be changed before a person looks."""


def quote(tool: str, arguments: dict[str, Any], holder: UUID | None = None) -> Quote:
    return quote_for(trips.load(arguments["booking_ref"]), tool, arguments, holder)


def quote_for(trip: Trip, tool: str, arguments: dict[str, Any], holder: UUID | None) -> Quote:
    if tool == "cancel_hotel":
        return cancellation_quote(trip, _to_cancel(trip, arguments))
    if trip.booking.refunded_at:
        raise Unavailable("This booking has been refunded, which ended its trip.")
    if tool == "rebook":
        offer_id = arguments["flight_id"]
        flights = stock.flights(offer_id.split("+"), holder)
        return rebooking_on(trip, offer_id, flights, arguments.get("instead_of", ""))
    if tool == "add_hotel":
        return _hotel(trip, arguments["hotel_id"], stay_wishes(arguments), holder)
    if tool == "refund_booking":
        return refund_quote(trip)
    return _unpriced(trip, "", tool)


def offer_quote(need: Need, offer: Offer, *, is_meant: bool = True) -> Quote:
    """`is_meant` if the call names any flights booked here that it gives up."""
    trip, first = need.trip, offer.hops[0]
    legs = [wording.leg(hop) for hop in offer.hops]
    return Quote(
        subject=trip.booking.ref,
        amount=offer.amount,
        currency=offer.currency,
        offer_id=offer.id,
        facts={
            "passengers": trip.booking.passengers,
            "stops": len(legs) - 1,
            "legs": [*legs],
            "new_flight_ids": [hop.id for hop in offer.hops if hop.id not in need.own],
        },
        evidence=_evidence(trip, wording.journey(legs)),
        replaces=[f"leg:{leg.pk}" for leg in need.replaced],
        latest=first.departs - need.notice_at(first.origin),
        concern=_flight_concern(need, offer, is_meant),
    )


def stay_quote(trip: Trip, stay: Stay) -> Quote:
    first, count = stay.nights[0], len(stay.nights)
    return Quote(
        subject=trip.booking.ref,
        amount=stay.amount,
        currency=stay.hotel.currency,
        offer_id=stay.hotel.id,
        facts=_stay_facts(trip, stay),
        evidence=_evidence(trip, wording.stay(stay.hotel.name, first, count, stay.rooms)),
        replaces=[
            f"night:{night}" + "+" * stays.times_bought(trip, night) for night in stay.nights
        ],
        concern=_stay_concern(trip, stay),
    )


def cancellation_quote(trip: Trip, stay: Booked) -> Quote:
    return Quote(
        subject=trip.booking.ref,
        amount=Decimal(0),
        currency=stay.change.currency,
        offer_id=stay.hotel_id,
        facts=_stay_facts(trip, Stay(stay.hotel, stay.dates, stay.rooms)),
        evidence=_evidence(trip, f"cancelling {wording.booked(stay)}"),
        replaces=[f"stay:{stay.change.pk}:{night}" for night in stay.dates],
    )


def stay_wishes(arguments: dict[str, Any]) -> stays.Wishes:
    return stays.Wishes(_first_night(arguments), arguments["nights"], rooms=arguments.get("rooms"))


def rebooking_on(trip: Trip, offer_id: str, flights: Sequence[Any], instead_of: str = "") -> Quote:
    """`flights` are those that the offer names, each with its seats `left`."""
    if not (need := search.need_of(trip)):
        raise Unavailable("This booking has no flight left to change.")
    if instead_of and set(instead_of.split("+")) != need.own:
        raise Unavailable("This booking is no longer on the flight that was to be changed.")
    hops = [
        Hop._make(getattr(flight, name) for name in Hop._fields)
        for flight in flights
        if not trips.is_cancelled(flight)
        and (flight.id in need.own or flight.left >= trip.booking.passengers)
    ]
    for offer in search.joined(need, search.Wishes(), hops):
        if offer.id == offer_id:
            return offer_quote(need, offer, is_meant=bool(instead_of))

    ids = offer_id.split("+")
    if len(flights) < len(set(ids)):
        return _unpriced(trip, offer_id, f"flight {offer_id}")
    for flight in flights:
        if trips.is_cancelled(flight):
            raise Unavailable(f"Flight {flight.number} is cancelled.")
        if flight.departs <= trip.now + need.notice_at(flight.origin):
            raise Unavailable(f"Flight {flight.number} has left, or leaves too soon to catch.")
        if flight.id not in need.own and flight.left < trip.booking.passengers:
            raise Unavailable(f"Flight {flight.number} has too few seats left.")
    if need.own.issuperset(ids):
        raise Unavailable("This booking is already on that flight.")
    raise Unavailable("That flight does not fit this booking's route or times.")


def _hotel(trip: Trip, hotel_id: str, wishes: stays.Wishes, holder: UUID | None) -> Quote:
    if not (hotel := Hotel.objects.filter(pk=hotel_id).first()):
        return _unpriced(trip, hotel_id, f"hotel {hotel_id}")
    stay = stays.plan(trip, hotel, wishes)
    stays.check_rooms(stay, stock.rooms_left(hotel, stay.nights, holder))
    return stay_quote(trip, stay)


def _stay_facts(trip: Trip, stay: Stay) -> Json:
    return {
        "passengers": trip.booking.passengers,
        "hotel_id": stay.hotel.id,
        "airport": stay.hotel.airport,
        "first_night": stay.nights[0].isoformat(),
        "nights": len(stay.nights),
        "rooms": stay.rooms,
    }


def _first_night(arguments: dict[str, Any]) -> date | None:
    try:
        return date.fromisoformat(text) if (text := arguments.get("first_night")) else None
    except ValueError:
        raise Invalid(f"first_night: {text} is not a date.") from None


def _to_cancel(trip: Trip, arguments: dict[str, Any]) -> Booked:
    night = _first_night(arguments)
    for stay in sorted(stays.cancellable(trip), key=lambda stay: stay.first_night):
        if stay.hotel_id == arguments["hotel_id"] and night in (None, *stay.dates):
            return stay.since(night or stay.first_night)
    raise Unavailable("This booking has no such stay left to cancel.")


def refund_quote(trip: Trip) -> Quote:
    booking, legs = trip.booking, trip.to_fly
    if not (trip.to_rebook and legs):
        raise Unavailable("This booking has no flight left to refund.")
    concern = _entitlement(trip.to_rebook)
    if trip.changeable:
        concern = "This booking has already been given a new flight."
    elif len(legs) < len(trip.legs):
        concern = f"Part of this trip has been flown, and the fare is for all of it. {concern}"
    given_up: list[Any] = booked_now(trip, "refund_booking")
    return Quote(
        subject=booking.ref,
        amount=booking.fare,
        currency=booking.currency or settings.CURRENCY,
        facts={"passengers": booking.passengers, "old_flight_ids": [leg.flight_id for leg in legs]},
        evidence=_evidence(trip, "a refund of the whole booking") | {"current": given_up},
        replaces=["refund", *(f"leg:{leg.pk}" for leg in legs)],
        concern=concern.strip(),
    )


def _unpriced(trip: Trip, offer_id: str, summary: str) -> Quote:
    return Quote(
        subject=trip.booking.ref,
        amount=None,
        currency=settings.CURRENCY,
        offer_id=offer_id[:200],
        evidence=_evidence(trip, summary),
    )


def booked_now(trip: Trip, tool: str = "") -> list[Json]:
    """The flights that a new flight or a refund would replace, or that a stay belongs to."""
    if tool == "refund_booking":
        return [wording.booked_leg(leg.flight) for leg in trip.to_fly]
    return [wording.booked_leg(flight) for flight in _flights_of(_journey(trip))]


def _journey(trip: Trip) -> trips.Journey | None:
    return trip.to_rebook or stays.journey_of(trip)


def _flights_of(journey: trips.Journey | None) -> list[Flight]:
    return [leg.flight for leg in journey.remaining or journey.legs] if journey else []


def _evidence(trip: Trip, summary: str) -> Json:
    shared = _about(trip)
    return {
        "summary": summary,
        **shared,
        "search": f"{shared['search']} {names.searchable(summary)}",
    }


@lru_cache(maxsize=8)  # A page quotes a dozen offers for one trip.
def _about(trip: Trip) -> Json:
    journey = _journey(trip)
    flights = _flights_of(journey)
    route = f"{flights[0].origin}–{flights[-1].destination}" if flights else ""
    return {
        "traveller": trip.booking.name,
        "route": route,
        "search": f"{names.searchable(trip.booking.name)} {names.searchable(route)}",
        "disruption": journey.disruption if journey else "",
        "current": [*booked_now(trip)],
    }


def _flight_concern(need: Need, offer: Offer, is_meant: bool) -> str:
    if is_meant and need.instead_of:
        rebookings = sum(change.kind == Change.Kind.REBOOKING for change in need.trip.changes)
        if rebookings > FREE_CHANGES:
            return f"This booking has already been given {rebookings} new flights."
    elif concern := _entitlement(need.journey):
        return concern
    if other := need.other_cabin(offer):
        return f"The cabin changes from {need.cabin} to {other}."
    return ""


def _stay_concern(trip: Trip, stay: Stay) -> str:
    concern, booking = _nights_concern(trip, stay), trip.booking
    if stay.rooms > booking.rooms:
        needed = wording.count(booking.rooms, "room")
        concern += f" A party of {booking.passengers} needs {needed}, not {stay.rooms}."
    return concern.strip()


def _nights_concern(trip: Trip, stay: Stay) -> str:
    journey = stays.journey_of(trip)
    assert journey
    if journey.disruption or not journey.was_rebooked:
        return _entitlement(journey) or _out_of_reach(Need(trip, journey), stay)
    airport = stay.hotel.airport
    if (leaves := stays.leaves_on(trip, airport)) and leaves <= stay.nights[-1]:
        flights = (leg.flight for leg in journey.remaining if leg.flight.origin == airport)
        return f"The stay runs past the departure of {next(flights).number}."
    return ""


def _out_of_reach(need: Need, stay: Stay) -> str:
    """The stay's night follows from the booked flights, which may never get there."""
    airport = stay.hotel.airport
    if airport == need.origin or need.journey.disruption == "delayed":
        return ""
    if airport != need.destination:
        return f"The new flights may not go by way of {airport}."
    earliest = search.earliest_arrival(need)
    if earliest and airports.night_of(earliest, airport) <= stay.nights[0]:
        return ""
    return f"No flight on offer reaches {airport} in time for the first night."


def _entitlement(journey: trips.Journey) -> str:
    if not journey.disruption:
        return "This booking is not disrupted."
    return "This disruption is several days old." if journey.is_stale else ""
