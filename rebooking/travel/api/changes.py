from datetime import date, datetime
from itertools import islice
from typing import Literal
from uuid import UUID

from django.http import HttpResponse
from ninja import Router
from pydantic import Field

from approvals.actors import STAFF
from approvals.api.base import In, Number, Out, Request, Text, row_id
from approvals.models import Role
from rebooking.travel import changes
from rebooking.travel.desk import ticketing
from rebooking.travel.models import Change

router = Router(tags=["changes"], by_alias=True)


class ChangeOut(Out):
    cursor: str
    at: datetime
    kind: Literal["rebooking", "hotel", "refund", "hotel_cancelled"]
    booking_ref: str
    passengers: int
    old_flight_ids: list[str]
    new_flight_ids: list[str]
    hotel_id: str | None
    first_night: date | None
    nights: int | None
    rooms: int | None
    amount: Number | None
    currency: str
    approval_id: UUID


class Report(In):
    status: Literal["ticketed", "failed"]
    reference: Text | None = Field(None, max_length=200)


class Reported(Out):
    approval_id: UUID
    status: str | None
    reference: str | None


@router.get("/changes", response=list[ChangeOut])
def list_changes(request: Request, response: HttpResponse, since: str = "") -> list[ChangeOut]:
    """What ticketing must act on. Pass the last `cursor` that you handled as `since`."""
    request.auth.require(Role.CLIENT, Role.FEED, *STAFF)
    lines = changes.since(since, request.auth)
    page = [ChangeOut(**line._asdict()) for line in islice(lines, changes.PAGE)]
    if next(lines, None):
        following = request.build_absolute_uri(f"?since={page[-1].cursor}")
        response["Link"] = f'<{following}>; rel="next"'
    return page


@router.get("/changes/{approvalId}", response=Reported)
def get_report(request: Request, approvalId: str) -> Reported:
    """What ticketing last reported. `status` is null until it has."""
    request.auth.require(Role.CLIENT, Role.FEED, *STAFF)
    approval_id = row_id(approvalId, Change.DoesNotExist)
    return _reported(changes.readable(request.auth).get(approval_id=approval_id))


@router.post("/changes/{approvalId}", response=Reported)
def report(request: Request, approvalId: str, body: Report) -> Reported:
    """Say what became of a change. A failure opens a case, and the traveller is told."""
    approval_id = row_id(approvalId, Change.DoesNotExist)
    reference = body.reference or ""
    return _reported(ticketing.report(approval_id, body.status, reference, actor=request.auth))


def _reported(change: Change) -> Reported:
    status, reference = change.ticketing or None, change.reference or None
    return Reported(approval_id=change.approval_id, status=status, reference=reference)
