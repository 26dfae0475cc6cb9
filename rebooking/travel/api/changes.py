from datetime import date, datetime
from itertools import islice
from typing import Literal
from uuid import UUID

from django.http import HttpResponse
from ninja import Router

from approvals.actors import STAFF
from approvals.api.base import Number, Out, Request
from approvals.models import Role
from rebooking.travel import changes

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


@router.get("/changes", response=list[ChangeOut])
def list_changes(request: Request, response: HttpResponse, since: str = "") -> list[ChangeOut]:
    """What ticketing must act on. Pass the last `cursor` that you handled as `since`."""
    request.auth.require(Role.CLIENT, *STAFF)
    lines = changes.since(since, request.auth)
    page = [ChangeOut(**line._asdict()) for line in islice(lines, changes.PAGE)]
    if next(lines, None):
        following = request.build_absolute_uri(f"?since={page[-1].cursor}")
        response["Link"] = f'<{following}>; rel="next"'
    return page
