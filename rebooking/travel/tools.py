"""The agent's tools, on an in-process MCP server."""

import json
from collections.abc import Callable
from datetime import date, datetime, time
from typing import Annotated, Any
from uuid import UUID

from channels.db import database_sync_to_async
from mcp import MCPError
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from approvals.allowances import META_KEY
from approvals.background import outages
from approvals.errors import Invalid, Refusal
from rebooking.travel import airports, names, search, stays, trips, wording
from rebooking.travel.models import Booking
from rebooking.travel.purchases import Purchase
from rebooking.travel.trips import Trip

server: MCPServer[Any] = MCPServer("travel", log_level=None, subscriptions=False)
tool = server.tool(structured_output=False)

# Text, so that the call has the one spelling that its allowance holds.
Night = Annotated[str | None, Field(pattern="^[0-9]{4}-[0-9]{2}-[0-9]{2}$")]
Clock = Annotated[time | None, Field(description="Local time of departure, HH:MM")]


@tool
async def lookup_booking(booking_ref: str) -> str:
    """A booking's flights, hotels and status."""
    return await _in_thread(lambda: booking(trip_of(booking_ref)))


@tool
async def search_alternatives(
    booking_ref: str,
    order: search.Order = "earliest",
    day: Annotated[date | None, Field(description="Local day of departure, YYYY-MM-DD")] = None,
    not_before: Clock = None,
    not_after: Clock = None,
    arrive_by: Annotated[datetime | None, Field(description="Local, YYYY-MM-DDTHH:MM")] = None,
    avoid: Annotated[list[str] | None, Field(description="Cities or airport codes")] = None,
    via: Annotated[str, Field(description="A city or an airport code")] = "",
    flight: Annotated[str, Field(description="A flight number")] = "",
    direct_only: bool = False,
    same_airports: bool = False,
    any_cabin: Annotated[bool, Field(description="Only if the traveller said so")] = False,
) -> str:
    """Flights and hotels that the booking can have. Prices are for the whole party."""
    wishes = search.Wishes(
        order=order,
        day=day,
        not_before=not_before and not_before.replace(tzinfo=None),
        not_after=not_after and not_after.replace(tzinfo=None),
        arrive_by=arrive_by and arrive_by.replace(tzinfo=None),
        avoid=tuple(avoid or ()),
        via=via,
        flight=flight,
        direct_only=direct_only,
        same_airports=same_airports,
        any_cabin=any_cabin,
    )
    return await _in_thread(lambda: alternatives(trip_of(booking_ref), wishes))


@tool
async def rebook(
    booking_ref: str,
    flight_id: str,
    context: Context[Any, Any],
    instead_of: Annotated[
        str | None, Field(description="The new flight that the traveller asked to change")
    ] = None,
) -> str:
    """Move the booking to an offer from search_alternatives."""
    flights = {"flight_id": flight_id, "instead_of": instead_of}
    return await _buy(context, "rebook", booking_ref=booking_ref, **flights)


@tool
async def add_hotel(
    booking_ref: str,
    hotel_id: str,
    context: Context[Any, Any],
    nights: Annotated[int, Field(ge=1, le=stays.MAX_NIGHTS)] = 1,
    first_night: Night = None,
    rooms: Annotated[int | None, Field(ge=1, le=stays.MAX_ROOMS)] = None,
) -> str:
    """Book a hotel from search_alternatives."""
    stay = {"hotel_id": hotel_id, "nights": nights, "first_night": first_night, "rooms": rooms}
    return await _buy(context, "add_hotel", booking_ref=booking_ref, **stay)


@tool
async def cancel_hotel(
    booking_ref: str, hotel_id: str, context: Context[Any, Any], first_night: Night = None
) -> str:
    """Cancel a stay that was booked here: all of it, or from first_night on."""
    stay = {"hotel_id": hotel_id, "first_night": first_night}
    return await _buy(context, "cancel_hotel", booking_ref=booking_ref, **stay)


@tool
async def refund_booking(booking_ref: str, context: Context[Any, Any]) -> str:
    """Give up every flight of the booking for its fare. This ends the trip for good."""
    return await _buy(context, "refund_booking", booking_ref=booking_ref)


async def _buy(context: Context[Any, Any], name: str, **arguments: object) -> str:
    try:
        allowance_id = UUID(str((context.request_context.meta or {}).get(META_KEY)))
    except ValueError:
        raise ToolError("This call has no allowance.") from None
    stated = {key: value for key, value in arguments.items() if value is not None}
    return await _in_thread(Purchase(allowance_id, name, stated).make)


async def _in_thread(work: Callable[[], str]) -> str:
    """A plain `def` tool would keep its pooled connection for ever."""
    try:
        result: str = await database_sync_to_async(work, thread_sensitive=False)()
    except Refusal as refusal:
        raise ToolError(str(refusal)) from None
    except outages.ERRORS as error:
        if outages.is_the_statements_fault(error):
            raise
        raise MCPError(outages.TOOL_ERROR_CODE, "The database is not answering.") from None
    return result


def trip_of(ref: str) -> Trip:
    try:
        return trips.load(names.reference(ref))
    except Booking.DoesNotExist:
        raise Invalid("There is no such booking.") from None


def booking(trip: Trip) -> str:
    here = trip.to_rebook.remaining[0].flight.origin if trip.to_rebook else None
    found = {
        "booking_ref": trip.booking.ref,
        "status": trip.status,
        "passengers": trip.booking.passengers,
        "today": airports.local(trip.now, here).date() if here else trip.now.date(),
        "legs": [wording.booked_leg(leg.flight) for leg in trip.legs],
        "hotels": [
            {"hotel_id": stay.hotel_id, "first_night": stay.first_night, "nights": stay.nights}
            for stay in trip.stays
        ],
    }
    return _json(found)


def alternatives(trip: Trip, wishes: search.Wishes) -> str:
    found: dict[str, Any] = {"offers": []}
    if need := search.need_of(trip):
        best = search.shortlist(need, wishes)
        found = {
            "offers": [_offer(offer, need, best) for offer in best.offers],
            "has_more": best.has_more,
        }
    found["hotels"] = [
        {
            "hotel_id": stay.hotel.id,
            "name": stay.hotel.name,
            "airport": stay.hotel.airport,
            "first_night": stay.nights[0],
            "price_a_night": float(stay.amount),
            "currency": stay.hotel.currency,
        }
        for stay in stays.available(trip)
    ]
    return _json(found)


def _offer(offer: search.Offer, need: search.Need, best: search.Shortlist) -> dict[str, Any]:
    first, last = offer.hops[0], offer.hops[-1]
    tags = {
        "cheapest": offer == best.cheapest,
        "earliest": offer == best.earliest,
        "direct": len(offer.hops) == 1,
        "other_airport": (first.origin, last.destination) != (need.origin, need.destination),
        "other_cabin": bool(need.other_cabin(offer)),
    }
    return {
        "flight_id": offer.id,
        "summary": wording.journey([wording.leg(hop) for hop in offer.hops]),
        "price": float(offer.amount),
        "currency": offer.currency,
        "tags": [tag for tag, applies in tags.items() if applies],
    }


def _json(value: object) -> str:
    return json.dumps(value, default=str, ensure_ascii=False, separators=(",", ":"))
