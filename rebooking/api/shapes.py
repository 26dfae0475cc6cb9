"""How runs and approvals look in the API."""

from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from agent import runs
from agent.models import Run, ToolCall
from approvals import statements
from approvals.models import Approval
from approvals.models.gate import ADVICE
from rebooking.api.base import Number, Out
from rebooking.travel import AGENT


class ApprovalOut(Out):
    approval_id: UUID
    run_id: UUID | None
    agent: str
    kind: str
    tool: str
    arguments: dict[str, Any]
    subject: str
    booking_ref: str | None
    offer_id: str | None
    amount: Number | None
    currency: str
    limit: Number
    rule: str
    reason: str
    queue: str
    outcome: str
    use: str
    replaces_approval_id: UUID | None
    requested_at: datetime
    expires_at: datetime | None
    decided_at: datetime | None


def shown(approval: Approval) -> ApprovalOut:
    own = {name for name in ApprovalOut.model_fields if hasattr(approval, name)} - {"offer_id"}
    return ApprovalOut(
        approval_id=approval.pk,
        booking_ref=approval.subject if approval.agent == AGENT else None,
        offer_id=approval.offer_id or None,
        replaces_approval_id=approval.previous_id,
        **{name: getattr(approval, name) for name in own},
    )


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


@statements.query
def _calls(run_id: UUID) -> QuerySet[ToolCall, tuple[str, str, datetime]]:
    return ToolCall.objects.filter(message__run=run_id).values_list("tool", "arguments", "at")


def run_shown(run: Run) -> RunOut:
    approvals = [shown(approval) for approval in runs.approvals_of(run.pk)]
    pending = next((approval for approval in approvals if approval.outcome == "pending"), None)
    permits = [approval for approval in approvals if approval.kind not in ADVICE]
    return RunOut(
        run_id=run.pk,
        state=run.state,
        conversation_id=run.conversation_id,
        outcome=permits[-1].outcome if permits else None,
        reply=run.reply or None,
        error=run.error or None,
        tool_calls=[
            CallOut(tool=tool, arguments=given, at=at) for tool, given, at in _calls(run.pk)
        ],
        approvals=approvals,
        pending_approval=pending,
    )
