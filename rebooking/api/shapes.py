"""How runs and approvals look in the API."""

from datetime import datetime
from typing import Any
from uuid import UUID

from agent.models import Run, ToolCall
from approvals.models import Approval
from rebooking.api.base import Number, Out
from rebooking.travel import AGENT


class ApprovalOut(Out):
    approval_id: UUID
    run_id: UUID | None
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


def run_shown(run: Run) -> RunOut:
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
