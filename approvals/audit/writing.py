"""Writing and signing audit entries."""

import hmac
import json
from collections.abc import Mapping
from uuid import UUID

from django.core.serializers.json import DjangoJSONEncoder

from approvals import policy, statements
from approvals.actors import Actor
from approvals.conf import settings
from approvals.models import Approval, AuditDetail, AuditEntry
from approvals.money import PLACES
from approvals.validation import storable

CALL = ("subject", "arguments", "facts", "reason", "on_behalf_of")
ERASABLE = (*CALL, "seen")
"""The values that can name somebody. The entry holds only a digest of them."""

VERDICTS = ("approval.allowed", "approval.requested", "approval.granted", "consent.requested")
"""The entries that hold an approval's call. Its later ones share that, and save a statement."""


def record(
    action: str,
    actor: Actor,
    approval: Approval | None = None,
    *,
    agent: str = "",
    subject: str = "",
    run_id: UUID | None = None,
    note: str = "",
    seen: object = None,
    data: Mapping[str, object] | None = None,
    is_stored: bool = True,
) -> AuditEntry:
    """Call inside the transaction of the change. `seen` is JSON of what a reviewer had on screen.

    An agent's `subject` comes with its `agent`. Apart from the `ERASABLE` keys, `data` is kept for
    ever, so it names nobody. An `approval` that is not stored leaves only this entry.
    """
    entry = AuditEntry(action=action, actor=actor.kind, user_id=actor.user_id, run_id=run_id)
    detail = AuditDetail(note=note, address=actor.address, user_agent=storable(actor.user_agent))
    figures: dict[str, object] = {}
    if approval:
        agent, subject = approval.agent, approval.subject
        for name in ("run_id", "tool", "outcome", "amount", "currency", "trace_id"):
            setattr(entry, name, getattr(approval, name))
        terms = ("limit", "queue", "expires_at") if is_stored else ("agent",)
        figures = {name: getattr(approval, name) for name in ("rule", *terms)}
        if action in VERDICTS or not is_stored:
            for name in ("arguments", "facts", "reason", "policy_version"):
                figures[name] = getattr(approval, name)
            figures["on_behalf_of"] = approval.on_behalf_of or None
    if approval and is_stored:
        entry.approval_id = approval.pk
    else:
        detail.agent, detail.subject = agent, subject
    if not agent or policy.is_packaged(agent):
        entry.subject = subject  # One of our own references. Anyone else's may be a name.
    elif action in VERDICTS or not entry.approval_id:
        figures["subject"] = subject

    figures |= {"seen": seen, **(data or {})}
    values = {name: value for name in ERASABLE if (value := figures.pop(name, None)) is not None}
    detail.values = json.dumps(values, cls=DjangoJSONEncoder) if values else ""
    entry.data = json.dumps(figures, cls=DjangoJSONEncoder)
    entry.detail_digest = detail_digest(entry, detail)
    entry.signature = signature(entry)
    statements.insert(entry)
    if entry.detail_digest or detail.subject:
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
    parts = [detail.note, detail.address, detail.user_agent]
    if detail.values:
        parts.append(detail.values)
    return sign("detail", entry.nonce, *parts) if any(parts) else ""


def sign(*parts: object) -> str:
    message = json.dumps(parts, default=str).encode()
    return hmac.digest(settings.AUDIT_KEY.encode(), message, "sha256").hex()
