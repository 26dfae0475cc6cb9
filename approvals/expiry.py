"""Silence is a no."""

from uuid import UUID

from django.db import transaction
from django.utils import timezone

from approvals import lifecycle
from approvals.actors import SWEEPER
from approvals.models import Approval, Outcome


def overdue() -> list[UUID]:
    late = Approval.objects.filter(outcome=Outcome.PENDING, expires_at__lte=timezone.now())
    return list(late.order_by("expires_at").values_list("pk", flat=True))


@transaction.atomic
def expire(approval_id: UUID) -> bool:
    """False if someone answered, extended or expired it first."""
    approval = lifecycle.lock(approval_id)
    if not approval.is_overdue:
        return False
    lifecycle.close(approval, Outcome.EXPIRED, SWEEPER)
    return True
