"""Ending requests that nobody answered in time, and allowances that nobody used."""

from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from approvals import lifecycle, policy, statements
from approvals.actors import SWEEPER
from approvals.models import Approval, Outcome, Use
from approvals.models.gate import ALLOWED, Closed


def overdue() -> list[UUID]:
    return [pk for (pk,) in _overdue(timezone.now())]


@statements.query
def _overdue(now: datetime) -> QuerySet[Approval, tuple[UUID]]:
    late = Approval.objects.filter(outcome=Outcome.PENDING, expires_at__lte=now)
    return late.order_by("expires_at").values_list("pk")


@transaction.atomic
def expire(approval_id: UUID) -> bool:
    """False if someone answered, extended or expired it first."""
    approval = lifecycle.lock(approval_id)
    if not approval.is_overdue:
        return False
    lifecycle.close(approval, Outcome.EXPIRED, SWEEPER)
    return True


def abandoned() -> list[UUID]:
    """Allowances that a program elsewhere has not claimed, or not reported on, in time."""
    return [approval.pk for approval in _held_by_clients() if is_abandoned(approval)]


@statements.query
def _held_by_clients() -> QuerySet[Approval]:
    live = Approval.objects.filter(use__in=[Use.UNUSED, Use.STARTED], outcome__in=ALLOWED)
    needed = ("agent", "kind", "outcome", "use", "decided_at", "started_at", "latest")
    return live.filter(agent__startswith=policy.CLIENT).only(*needed)


def is_abandoned(approval: Approval) -> bool:
    rules, now = policy.of(approval.agent), timezone.now()
    if approval.use == Use.STARTED and approval.started_at:
        return approval.started_at + timedelta(seconds=rules.report_seconds) <= now
    if approval.is_usable and approval.decided_at:
        deadline = approval.decided_at + timedelta(seconds=rules.claim_seconds)
        return min(deadline, approval.latest or deadline) <= now
    return False


@transaction.atomic
def lapse(approval_id: UUID) -> None:
    approval = lifecycle.lock(approval_id)
    if not is_abandoned(approval):
        return
    if approval.use == Use.STARTED:
        lifecycle.lose(approval, SWEEPER)
    else:
        lifecycle.give_up(approval, Closed.UNCLAIMED, SWEEPER)
