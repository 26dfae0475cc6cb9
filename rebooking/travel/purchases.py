"""The only code that buys. It runs inside the allowance's transaction."""

import json
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import partial
from typing import Any
from uuid import UUID

from django.db.models import F, QuerySet

from approvals import allowances, lifecycle, statements
from approvals.actors import Actor
from approvals.errors import NotAllowed, Unavailable
from approvals.models import Approval, Closed, Use
from approvals.quotes import Quote
from rebooking.travel import AGENT, holds, pricing, stock, trips
from rebooking.travel.models import Booking, Change, Leg, SeatClaim
from rebooking.travel.trips import Trip

KINDS = {
    "rebook": Change.Kind.REBOOKING,
    "add_hotel": Change.Kind.HOTEL,
    "refund_booking": Change.Kind.REFUND,
    "cancel_hotel": Change.Kind.HOTEL_CANCELLED,
}
REFUNDED = "The booking was refunded."


@dataclass
class Purchase:
    allowance_id: UUID
    tool: str
    arguments: dict[str, Any]
    trip: Trip = field(init=False)

    def make(self) -> str:
        """The tool's answer. Raises `NotAllowed` after committing why nothing was bought."""
        approval = self.attempt()
        if approval.use != Use.DONE:
            raise NotAllowed(approval.result or "The allowance is not granted, or has lapsed.")
        return approval.result

    def attempt(self) -> Approval:
        """The call's approval as it then stands."""
        return allowances.use(
            self.allowance_id,
            agent=AGENT,
            tool=self.tool,
            arguments=self.arguments,
            quote=self._lock_and_quote,
            buy=self._buy,
        )

    def make_locked(self, approval: Approval, trip: Trip) -> None:
        """For a caller that holds the locks, and has read both rows under them."""
        self.trip = trip
        quote = partial(pricing.quote_for, trip, self.tool, self.arguments, self.allowance_id)
        allowances.use_locked(approval, quote=quote, buy=self._buy)

    def _lock_and_quote(self) -> Quote:
        self.trip = trips.load(self.arguments["booking_ref"], lock=True)
        if self.tool == "rebook":
            stock.lock_flights(self.arguments["flight_id"].split("+"))
        elif self.tool == "add_hotel":
            stock.lock_hotel(self.arguments["hotel_id"])
        return pricing.quote_for(self.trip, self.tool, self.arguments, self.allowance_id)

    def _buy(self, approval: Approval, quote: Quote) -> str:
        # Ticketing knows a fare that we were never given, so that refund can still be passed on.
        if quote.amount is None and self.tool != "refund_booking":
            raise Unavailable(f"Our records have no {quote.evidence['summary']}.")
        change = Change(
            kind=KINDS[self.tool],
            booking=self.trip.booking,
            approval_id=self.allowance_id,
            amount=quote.amount,
            currency=quote.currency,
            passengers=self.trip.booking.passengers,
        )
        holds.release(approval)
        if change.kind == Change.Kind.REBOOKING:
            self._move(change, quote.facts)
        elif change.kind == Change.Kind.REFUND:
            self._refund(change, approval)
        else:
            self._lodge(change, quote.facts)
        statements.insert(change)
        answer = "booked" if self.tool in ("rebook", "add_hotel") else "done"
        return json.dumps({answer: quote.evidence["summary"]}, ensure_ascii=False)

    def _move(self, change: Change, facts: dict[str, Any]) -> None:
        assert self.trip.to_rebook
        old = self.trip.to_rebook.remaining
        change.old_flight_ids = [leg.flight_id for leg in old]
        change.new_flight_ids = [leg["flight_id"] for leg in facts["legs"]]

        claims = holds.seat_claims(self.allowance_id, facts, change.at)
        statements.insert(*claims, *_seats_given_back(change))

        _delete_legs([leg.pk for leg in old])
        if shift := len(change.new_flight_ids) - len(old):
            later = change.booking.legs.filter(position__gt=old[-1].position)
            later.update(position=F("position") + shift)
        stranded_at = old[0].stranded_at or old[0].flight.scheduled_departs
        new = [
            Leg(
                booking=change.booking,
                position=position,
                flight_id=leg["flight_id"],
                stranded_at=stranded_at,
                promised_departs=datetime.fromisoformat(leg["departs"]),
            )
            for position, leg in enumerate(facts["legs"], old[0].position)
        ]
        statements.insert(*new)

    def _lodge(self, change: Change, facts: dict[str, Any]) -> None:
        change.hotel_id = facts["hotel_id"]
        change.first_night = date.fromisoformat(facts["first_night"])
        change.nights, change.rooms = facts["nights"], facts["rooms"]
        rooms = change.rooms if change.kind == Change.Kind.HOTEL else -change.rooms
        claims = holds.room_claims(self.allowance_id, facts | {"rooms": rooms}, change.at)
        statements.insert(*claims)

    def _refund(self, change: Change, approval: Approval) -> None:
        for other in Approval.objects.filter(budget=approval.budget, use=Use.UNUSED):
            is_open = other.is_pending or other.is_usable
            if is_open and other != approval and other.tool != "cancel_hotel":
                other.budget = approval.budget
                lifecycle.withdraw(other, REFUNDED, Actor.agent(AGENT), Closed.OVERTAKEN)
        change.old_flight_ids = [leg.flight_id for leg in self.trip.to_fly]
        statements.insert(*_seats_given_back(change))
        _delete_legs([leg.pk for leg in self.trip.to_fly])
        Booking.objects.filter(pk=change.booking_id).update(refunded_at=change.at)


def _seats_given_back(change: Change) -> list[SeatClaim]:
    shared = {"approval_id": change.approval_id, "seats": -change.passengers, "sold_at": change.at}
    left = set(change.old_flight_ids) - set(change.new_flight_ids)
    return [SeatClaim(flight_id=flight_id, **shared) for flight_id in left]


@statements.delete
def _delete_legs(ids: list[int]) -> QuerySet[Leg]:
    return Leg.objects.filter(pk__in=ids)
