"""How runs and approvals look in the API."""

from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import create_model

from approvals.api.base import Number, Out
from approvals.conf import settings
from approvals.models import Approval
from approvals.models.gate import BATCH

_SUBJECT_FIELDS: dict[str, Any] = dict.fromkeys(
    settings.SUBJECT_FIELDS.values(), (str | None, None)
)
_WithSubjectFields: Any = create_model("WithSubjectFields", __base__=Out, **_SUBJECT_FIELDS)


class ApprovalOut(_WithSubjectFields):
    approval_id: UUID
    run_id: UUID | None
    agent: str
    kind: str
    tool: str
    arguments: dict[str, Any]
    subject: str
    on_behalf_of: str | None
    offer_id: str | None
    amount: Number | None
    currency: str
    limit: Number
    policy_version: str | None
    rule: str
    reason: str
    queue: str
    awaits_first_approval: bool
    outcome: str
    use: str
    replaces_approval_id: UUID | None
    requested_at: datetime
    expires_at: datetime | None
    decided_at: datetime | None


_COPIED = [name for name in ApprovalOut.model_fields if hasattr(Approval, name)]


def shown(approval: Approval) -> ApprovalOut:
    fields = {name: getattr(approval, name) for name in _COPIED}
    for optional in ("offer_id", "on_behalf_of", "policy_version"):
        fields[optional] = fields[optional] or None
    is_for_many = approval.rule == BATCH
    if not is_for_many and (name := settings.SUBJECT_FIELDS.get(approval.agent)):
        fields[name] = approval.subject
    return ApprovalOut(approval_id=approval.pk, replaces_approval_id=approval.previous_id, **fields)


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
    topics: list[str]
    tool_calls: list[CallOut]
    approvals: list[ApprovalOut]
    pending_approval: ApprovalOut | None
