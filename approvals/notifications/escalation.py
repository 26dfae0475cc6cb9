"""Telling supervisors of a request that nobody has answered. It decides nothing."""

from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from approvals import lifecycle
from approvals.actors import SWEEPER
from approvals.conf import settings
from approvals.models import Approval, AuditEntry, Kind, Outcome
from approvals.notifications import outbox, recipients

ACTION = "approval.escalated"


def unanswered() -> list[UUID]:
    if not (settings.ESCALATE_TO or settings.MAILERS):
        return []
    late = _late(Approval.objects.all())
    return late if late and recipients.supervisors() else []


@transaction.atomic
def escalate(approval_id: UUID) -> None:
    approval = lifecycle.lock(approval_id)
    if _late(Approval.objects.filter(pk=approval_id)):
        lifecycle.announce(approval, ACTION, SWEEPER)
        outbox.tell_supervisors(approval)


def _late(approvals: QuerySet[Approval]) -> list[UUID]:
    now = timezone.now()
    escalated = AuditEntry.objects.filter(approval_id=OuterRef("pk"), action=ACTION)
    waits = approvals.filter(~Exists(escalated), outcome=Outcome.PENDING, expires_at__gt=now)
    times = waits.exclude(kind=Kind.CONSENT).values_list("pk", "waiting_since", "expires_at")
    return [
        pk
        for pk, began, ends in times
        if began and ends and now >= began + (ends - began) * settings.ESCALATE_AFTER_SHARE
    ]
