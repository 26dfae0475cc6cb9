"""Taking back held offers whose flight has since been cancelled, so that others can be made."""

from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from approvals import lifecycle, statements
from approvals.actors import Actor
from approvals.models import Closed, Kind
from rebooking.storm.models import Line
from rebooking.travel import AGENT
from rebooking.travel.models import Flight, SeatClaim


@statements.query
def find() -> QuerySet[SeatClaim, UUID]:
    offers = Line.objects.filter(state=Line.State.OFFERED).values("approval")
    held = SeatClaim.objects.filter(approval_id__in=offers, flight__status=Flight.Status.CANCELLED)
    return held.values_list("approval_id", flat=True)


@transaction.atomic
def take_back(approval_id: UUID) -> None:
    """Its line is then set aside, and its booking joins the waiting list."""
    offer, why = lifecycle.lock(approval_id), Closed.UNAVAILABLE
    if offer.is_pending and offer.kind == Kind.CONSENT:
        lifecycle.withdraw(offer, why.label, Actor.agent(AGENT), why)
