"""Flights and stays as JSON and as words. Every time is local to its airport."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Any

from approvals.quotes import Json
from rebooking.travel import airports
from rebooking.travel.models import Change, Flight
from rebooking.travel.timetable import Hop
from rebooking.travel.trips import Booked, Trip


def leg(flight: Flight | Hop) -> Json:
    return {
        "flight_id": flight.id,
        "number": flight.number,
        "origin": flight.origin,
        "destination": flight.destination,
        "departs": airports.local(flight.departs, flight.origin).isoformat("T", "minutes"),
        "arrives": airports.local(flight.arrives, flight.destination).isoformat("T", "minutes"),
        "cabin": flight.cabin,
    }


def booked_leg(flight: Flight) -> Json:
    return {**leg(flight), "status": flight.status}


def day(when: date) -> str:
    return f"{when:%a} {when.day} {when:%b}"


def days_later(departs: datetime, arrives: datetime) -> str:
    """`+1 day`, or nothing, between two local times."""
    days = (arrives.date() - departs.date()).days
    return f"{days:+} day{'s' if abs(days) > 1 else ''}" if days else ""


def journey(legs: Sequence[Mapping[str, Any]]) -> str:
    """`BA982, leaving LHR Mon 4 Jan at 10:05 and reaching BER at 12:55`."""
    departs = datetime.fromisoformat(legs[0]["departs"])
    arrives = datetime.fromisoformat(legs[-1]["arrives"])
    numbers = " and ".join(leg["number"] for leg in legs)
    via = "".join(f" via {leg['origin']}" for leg in legs[1:])
    later = f" ({days})" if (days := days_later(departs, arrives)) else ""
    return (
        f"{numbers}{via}, leaving {legs[0]['origin']} {day(departs)} at {departs:%H:%M} "
        f"and reaching {legs[-1]['destination']} at {arrives:%H:%M}{later}"
    )


def stay(name: str, first_night: date, nights: int, rooms: int) -> str:
    return f"{count(rooms, 'room')} at {name} for {count(nights, 'night')} from {day(first_night)}"


def booked(nights: Booked) -> str:
    return stay(nights.hotel.name, nights.first_night, nights.nights, nights.rooms)


def failures(trip: Trip) -> list[str]:
    """For the traveller: a sentence for each change that ticketing could not make."""
    return [_failure(change) for change in trip.failures]


def _failure(change: Change) -> str:
    if change.kind == Change.Kind.REBOOKING:
        return "We could not issue the ticket for your new flight, so you cannot travel on it yet."
    if change.kind == Change.Kind.REFUND:
        return "We could not pay your refund yet."
    rooms = booked(Booked.of(change))
    if change.kind == Change.Kind.HOTEL:
        return f"We could not reserve {rooms}, so the hotel is not expecting you."
    return f"We could not cancel {rooms} with the hotel yet."


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
