from typing import Annotated

from django.db.models import QuerySet
from django.http import HttpResponse
from ninja import Header, Router, Status

from agent import runs
from agent.models import Conversation, Run
from approvals import statements
from approvals.actors import STAFF
from approvals.models import Role
from rebooking.api.base import In, Request, Text, patience, row_id
from rebooking.api.shapes import Accepted, RunOut, run_shown
from rebooking.travel import AGENT, names
from rebooking.travel.models import Booking

router = Router(tags=["runs"], by_alias=True)


class NewRun(In):
    message: str
    booking_ref: Text | None = None
    conversation_id: str | None = None


@router.post("/runs", response={202: RunOut | Accepted})
def start_run(
    request: Request,
    response: HttpResponse,
    body: NewRun,
    key: Annotated[str, Header(alias="Idempotency-Key")] = "",
) -> Status[Accepted]:
    """A message to a conversation with an unfinished run joins that run.

    With `Prefer: wait=SECONDS`, the answer is the whole run, if it parks or ends in that time.
    """
    request.auth.require(Role.CLIENT)
    conversation, ref = _conversation(request, body), names.reference(body.booking_ref or "")
    if ref and not conversation.subject and not _bookings(ref):
        raise Booking.DoesNotExist
    run = runs.send(conversation, body.message, subject=ref, key=key)
    response["Location"] = f"/runs/{run.pk}"
    if rested := runs.AT_REST.wait(run.pk, patience(request)):
        return Status(202, run_shown(rested))
    return Status(
        202, Accepted(run_id=run.pk, state=run.state, conversation_id=run.conversation_id)
    )


@router.get("/runs/{runId}", response=RunOut)
def get_run(request: Request, runId: str) -> RunOut:
    """With `Prefer: wait=SECONDS`, it waits that long for a running run to park or end."""
    visible = Run.objects.all()
    if not request.auth.has(*STAFF):
        visible = visible.filter(conversation__client=request.auth.user_id)
    run = visible.get(pk=row_id(runId, Run.DoesNotExist))
    return run_shown(runs.AT_REST.wait(run.pk, patience(request)) or run)


@statements.query
def _bookings(ref: str) -> QuerySet[Booking]:
    return Booking.objects.filter(pk=ref)


def _conversation(request: Request, body: NewRun) -> Conversation:
    if body.conversation_id is None:
        return Conversation(agent=AGENT, client_id=request.auth.user_id)
    own = Conversation.objects.filter(client=request.auth.user_id)
    return own.get(pk=row_id(body.conversation_id, Conversation.DoesNotExist))
