"""A parked request keeps its seats or rooms, since in a storm they would be gone by the answer."""

from datetime import date, datetime
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from approvals import statements
from approvals.errors import Unavailable
from approvals.models import Approval
from rebooking.travel import AGENT, stock, trips
from rebooking.travel.models import RoomClaim, SeatClaim


def hold(approval: Approval, **_: object) -> None:
    if approval.agent != AGENT or approval.amount is None:
        return
    facts = approval.facts
    if approval.tool == "rebook":
        stock.lock_flights(facts["new_flight_ids"])
        if any(one.left < facts["passengers"] for one in stock.flights(facts["new_flight_ids"])):
            raise Unavailable("The last seats on that flight have just gone.")
        statements.insert(*seat_claims(approval.pk, facts))
    elif approval.tool == "add_hotel":
        hotel = stock.lock_hotel(facts["hotel_id"])
        claims = room_claims(approval.pk, facts)
        nights = [claim.night for claim in claims]
        if not hotel or stock.rooms_left(hotel, nights) < facts["rooms"]:
            raise Unavailable("The last rooms at that hotel have just gone.")
        statements.insert(*claims)


def release(approval: Approval, **_: object) -> None:
    if approval.agent == AGENT and not approval.was_instant:
        _drop(approval.pk, approval.tool == "rebook")


@statements.delete
def _drop(approval_id: UUID, seats: bool) -> QuerySet[Any]:
    claims = SeatClaim.objects if seats else RoomClaim.objects
    return claims.filter(approval_id=approval_id, sold_at=None)


def seat_claims(
    approval_id: UUID, facts: dict[str, Any], sold_at: datetime | None = None
) -> list[SeatClaim]:
    return [
        SeatClaim(flight_id=pk, approval_id=approval_id, seats=facts["passengers"], sold_at=sold_at)
        for pk in facts["new_flight_ids"]
    ]


def room_claims(
    approval_id: UUID, facts: dict[str, Any], sold_at: datetime | None = None
) -> list[RoomClaim]:
    shared = {"hotel_id": facts["hotel_id"], "rooms": facts["rooms"], "sold_at": sold_at}
    nights = trips.nights_from(date.fromisoformat(facts["first_night"]), facts["nights"])
    return [RoomClaim(approval_id=approval_id, night=night, **shared) for night in nights]
