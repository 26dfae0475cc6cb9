from typing import Annotated

from django.http import HttpResponse
from ninja import Header, Router, Status
from pydantic import Field

from agent import conversations, runs
from agent.models import Conversation, Run
from approvals.api.base import In, Request, Text, patience, row_id
from approvals.api.shapes import Accepted, RunOut, run_shown
from approvals.errors import Invalid
from approvals.models import Role
from rebooking.travel import AGENT

router = Router(tags=["runs"], by_alias=True)


class NewRun(In):
    message: str
    agent: str | None = None
    subject: Annotated[Text, Field(max_length=200)] | None = None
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
    conversation = _conversation(request, body)
    if body.booking_ref and (body.subject or conversation.agent != AGENT):
        raise Invalid("bookingRef: it is the rebooking agent's word for subject. Give only that.")
    subject = conversations.subject_for(conversation, body.subject or body.booking_ref or "")
    run = conversations.send(conversation, body.message, request.auth, subject=subject, key=key)
    response["Location"] = f"/runs/{run.pk}"
    if rested := runs.AT_REST.wait(run.pk, patience(request)):
        return Status(202, run_shown(rested, request.auth))
    return Status(
        202, Accepted(run_id=run.pk, state=run.state, conversation_id=run.conversation_id)
    )


@router.get("/runs/{runId}", response=RunOut)
def get_run(request: Request, runId: str) -> RunOut:
    """With `Prefer: wait=SECONDS`, it waits that long for a running run to park or end."""
    run = conversations.visible_runs(request.auth).get(pk=row_id(runId, Run.DoesNotExist))
    return run_shown(runs.AT_REST.wait(run.pk, patience(request)) or run, request.auth)


def _conversation(request: Request, body: NewRun) -> Conversation:
    if body.conversation_id is None:
        return conversations.new(body.agent or AGENT, request.auth)
    own = conversations.own(request.auth)
    conversation = own.get(pk=row_id(body.conversation_id, Conversation.DoesNotExist))
    conversations.check_agent(conversation, body.agent)
    return conversation
