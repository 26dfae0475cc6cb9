from datetime import datetime
from typing import Annotated
from uuid import UUID

from django.http import HttpResponse
from ninja import Header, Router, Status

from agent import runs
from agent.models import Conversation, Run, ToolCall
from approvals.actors import STAFF
from approvals.models import Approval, Role
from rebooking.api.approvals import ApprovalOut, shown
from rebooking.api.base import In, Out, Request, Text, row_id
from rebooking.travel import AGENT, names
from rebooking.travel.models import Booking

router = Router(tags=["runs"], by_alias=True)


class NewRun(In):
    message: str
    booking_ref: Text | None = None
    conversation_id: str | None = None


class Accepted(Out):
    run_id: UUID
    state: str
    conversation_id: UUID


class CallOut(Out):
    tool: str
    arguments: str
    at: datetime


class RunOut(Accepted):
    outcome: str | None
    reply: str | None
    error: str | None
    tool_calls: list[CallOut]
    approvals: list[ApprovalOut]
    pending_approval: ApprovalOut | None


@router.post("/runs", response={202: Accepted})
def start_run(
    request: Request,
    response: HttpResponse,
    body: NewRun,
    key: Annotated[str, Header(alias="Idempotency-Key")] = "",
) -> Status[Accepted]:
    """A message to a conversation with an unfinished run joins that run."""
    request.auth.require(Role.CLIENT)
    conversation, ref = _conversation(request, body), names.reference(body.booking_ref or "")
    if ref and not conversation.subject and not Booking.objects.filter(pk=ref).exists():
        raise Booking.DoesNotExist
    run = runs.send(conversation, body.message, subject=ref, key=key)
    response["Location"] = f"/runs/{run.pk}"
    return Status(
        202, Accepted(run_id=run.pk, state=run.state, conversation_id=run.conversation_id)
    )


@router.get("/runs/{runId}", response=RunOut)
def get_run(request: Request, runId: str) -> RunOut:
    visible = Run.objects.all()
    if not request.auth.has(*STAFF):
        visible = visible.filter(conversation__client=request.auth.user_id)
    run = visible.get(pk=row_id(runId, Run.DoesNotExist))
    stored = Approval.objects.filter(run_id=run.pk).order_by("requested_at", "revision")
    approvals = [shown(approval) for approval in stored]
    calls = ToolCall.objects.filter(message__run=run).values("tool", "arguments", "at")
    pending = next((approval for approval in approvals if approval.outcome == "pending"), None)
    return RunOut(
        run_id=run.pk,
        state=run.state,
        conversation_id=run.conversation_id,
        outcome=approvals[-1].outcome if approvals else None,
        reply=run.reply or None,
        error=run.error or None,
        tool_calls=[CallOut(**call) for call in calls],
        approvals=approvals,
        pending_approval=pending,
    )


def _conversation(request: Request, body: NewRun) -> Conversation:
    if body.conversation_id is None:
        return Conversation(agent=AGENT, client_id=request.auth.user_id)
    own = Conversation.objects.filter(client=request.auth.user_id)
    return own.get(pk=row_id(body.conversation_id, Conversation.DoesNotExist))
