"""Running notes on a case. Each is an audit entry's note, and is shown and erased as those are."""

from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from approvals import audit, decisions
from approvals.actors import Actor
from approvals.desk import cases
from approvals.errors import Invalid
from approvals.models import AuditEntry
from approvals.presenters import LATEST

ACTION = "case.noted"


@transaction.atomic
def add(case_id: UUID, text: str, *, actor: Actor, key: str = "") -> None:
    """Sending the same words with the same `key` again adds nothing."""
    if not text:
        raise Invalid("Write the note first.")
    decisions.check_note(text)
    case = cases.lock(case_id, actor, even_if_closed=True)
    digest = audit.sign(ACTION, case.pk, key, text)
    earlier = AuditEntry.objects.filter(action=ACTION, at__gte=case.opened_at)
    if not (key and earlier.filter(data__contains=digest).exists()):
        cases.record(ACTION, case, actor, text, digest=digest)


def among(entries: QuerySet[AuditEntry]) -> list[AuditEntry]:
    """Oldest first, without those that were erased."""
    kept = entries.filter(action=ACTION, detail__note__gt="").select_related("user", "detail")
    return list(kept.order_by("-pk")[:LATEST])[::-1]
