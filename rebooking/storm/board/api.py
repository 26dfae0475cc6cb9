from datetime import datetime
from decimal import Decimal
from typing import Annotated

from django.conf import settings
from ninja import Router
from pydantic import Field

from approvals.actors import STAFF
from approvals.api.base import Number, Out, Request
from rebooking.storm.board import rows, stages

router = Router(tags=["plans"], by_alias=True)


class Disruption(Out):
    """Every count but `bookings` is in passengers."""

    flight_id: str
    number: str
    origin: str
    destination: str
    departs: datetime
    status: str
    bookings: int
    passengers: int
    untouched: int
    told: int
    offered: int
    waiting_for_review: int
    rebooked: int
    refunded: int
    without_seat: int
    cost: Number
    currency: str
    other_costs: Annotated[dict[str, Number], Field(description="In other currencies.")]


@router.get("/disruptions", response=list[Disruption])
def list_disruptions(request: Request) -> list[Disruption]:
    """The board. A reviewer gets only the requests and costs of their own queues."""
    request.auth.require(*STAFF)
    return list(map(shown, rows.by_flight(stages.read(request.auth))))


def shown(row: rows.Row) -> Disruption:
    flight, costs = row.flight, dict(row.costs)
    return Disruption(
        flight_id=flight.id,
        number=flight.number,
        origin=flight.origin,
        destination=flight.destination,
        departs=flight.departs,
        status=flight.status,
        bookings=len(row.standings),
        passengers=row.passengers,
        **{stage.value: count for stage, count in row.counts.items()},
        cost=costs.pop(settings.CURRENCY, Decimal(0)),
        currency=settings.CURRENCY,
        other_costs=costs,
    )
