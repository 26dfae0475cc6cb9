"""The only code that buys. It runs inside the allowance's transaction."""

import json
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any
from uuid import UUID

from django.db.models import F, QuerySet

from approvals import allowances, statements
from approvals.errors import NotAllowed, Unavailable
from approvals.models import Approval, Use
from approvals.quotes import Quote
from rebooking.travel import AGENT, holds, pricing, stock, trips
from rebooking.travel.models import Change, Leg, SeatClaim
from rebooking.travel.trips import Trip


@dataclass
class Purchase:
    allowance_id: UUID
    tool: str
    arguments: dict[str, Any]
    trip: Trip = field(init=False)

    def make(self) -> str:
        """The tool's answer. Raises `NotAllowed` after committing why nothing was bought."""
        approval = allowances.use(
            self.allowance_id,
            agent=AGENT,
            tool=self.tool,
            arguments=self.arguments,
            quote=self._lock_and_quote,
            buy=self._buy,
        )
        if approval.use != Use.DONE:
            raise NotAllowed(approval.result or "The allowance is not granted, or has lapsed.")
        return approval.result

    def _lock_and_quote(self) -> Quote:
        self.trip = trips.load(self.arguments["booking_ref"], lock=True)
        if self.tool == "rebook":
            stock.lock_flights(self.arguments["flight_id"].split("+"))
        else:
            stock.lock_hotel(self.arguments["hotel_id"])
        return pricing.quote_for(self.trip, self.tool, self.arguments, self.allowance_id)

    def _buy(self, approval: Approval, quote: Quote) -> str:
        if quote.amount is None:
            raise Unavailable(f"Our records have no {quote.evidence['summary']}.")
        change = Change(
            booking=self.trip.booking,
            approval_id=self.allowance_id,
            amount=quote.amount,
            currency=quote.currency,
            passengers=self.trip.booking.passengers,
        )
        holds.release(approval)
        (self._move if self.tool == "rebook" else self._lodge)(change, quote.facts)
        statements.insert(change)
        return json.dumps({"booked": quote.evidence["summary"]}, ensure_ascii=False)

    def _move(self, change: Change, facts: dict[str, Any]) -> None:
        assert self.trip.to_rebook
        old = self.trip.to_rebook.remaining
        change.old_flight_ids = [leg.flight_id for leg in old]
        change.new_flight_ids = [leg["flight_id"] for leg in facts["legs"]]

        claims = holds.seat_claims(self.allowance_id, facts, change.at)
        for flight_id in set(change.old_flight_ids) - set(change.new_flight_ids):
            given_back = {"seats": -change.passengers, "sold_at": change.at}
            claims.append(
                SeatClaim(flight_id=flight_id, approval_id=self.allowance_id, **given_back)
            )
        statements.insert(*claims)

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
        statements.insert(*holds.room_claims(self.allowance_id, facts, change.at))


@statements.delete
def _delete_legs(ids: list[int]) -> QuerySet[Leg]:
    return Leg.objects.filter(pk__in=ids)
