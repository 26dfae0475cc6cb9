"""Writing and signing audit entries. `chain.py` links and verifies them."""

import hmac
import json
from collections.abc import Mapping
from uuid import UUID

from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder

from approvals import statements
from approvals.actors import Actor
from approvals.models import Approval, AuditDetail, AuditEntry
from approvals.money import PLACES
from approvals.validation import storable


def record(
    action: str,
    actor: Actor,
    approval: Approval | None = None,
    *,
    subject: str = "",
    run_id: UUID | None = None,
    note: str = "",
    data: Mapping[str, object] | None = None,
) -> AuditEntry:
    """Call inside the transaction of the change. `data` is kept for ever, so it names nobody."""
    entry = AuditEntry(
        action=action, actor=actor.kind, user_id=actor.user_id, subject=subject, run_id=run_id
    )
    figures = {}
    if approval:
        entry.approval_id = approval.pk
        for name in ("run_id", "subject", "tool", "outcome", "amount", "currency", "trace_id"):
            setattr(entry, name, getattr(approval, name))
        for name in ("arguments", "facts", "rule", "reason", "limit", "queue", "expires_at"):
            figures[name] = getattr(approval, name)
    entry.data = json.dumps({**figures, **(data or {})}, cls=DjangoJSONEncoder)

    detail = AuditDetail(note=note, address=actor.address, user_agent=storable(actor.user_agent))
    if detail.note or detail.address or detail.user_agent:
        entry.detail_digest = detail_digest(entry, detail)
    entry.signature = signature(entry)
    statements.insert(entry)
    if entry.detail_digest:
        detail.entry = entry
        statements.insert(detail)
    return entry


def signature(entry: AuditEntry) -> str:
    amount = None if entry.amount is None else f"{entry.amount:.{PLACES}f}"
    who = [entry.actor, entry.user_id, entry.detail_digest]
    what = [entry.action, entry.subject, entry.tool, entry.outcome, amount, entry.currency]
    where = [entry.approval_id, entry.run_id, entry.trace_id]
    return sign("entry", entry.nonce, entry.at.isoformat(), who, what, where, entry.data)


def detail_digest(entry: AuditEntry, detail: AuditDetail) -> str:
    return sign("detail", entry.nonce, detail.note, detail.address, detail.user_agent)


def sign(*parts: object) -> str:
    message = json.dumps(parts, default=str).encode()
    return hmac.digest(settings.AUDIT_KEY.encode(), message, "sha256").hex()
