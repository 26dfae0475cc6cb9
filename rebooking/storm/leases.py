"""One job works on a plan at a time. If its process dies, another takes over."""

from dataclasses import dataclass, field
from datetime import timedelta
from uuid import UUID, uuid4

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals import statements
from approvals.desk.live import hints
from rebooking.storm.models import Plan

AT_WORK = (Plan.State.SOLVING, Plan.State.RUNNING)


class Lost(Exception):
    """Another job has the plan now, or this process is stopping."""


@dataclass
class Lease:
    plan: Plan
    token: UUID = field(default_factory=uuid4)

    def renew(self, **changes: object) -> None:
        """Also locks the plan, and stores those changes to it."""
        until = timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)
        if not self._held().update(leased_until=until, **changes):
            raise Lost
        hints.changed(str(self.plan))

    def release(self, **changes: object) -> None:
        self._held().update(lease=None, **changes)
        hints.changed(str(self.plan))

    def _held(self) -> QuerySet[Plan]:
        return Plan.objects.filter(pk=self.plan.pk, lease=self.token)


def take(plan_id: UUID) -> Lease | None:
    if plan_id not in due():
        return None
    token, now = uuid4(), timezone.now()
    free = Plan.objects.filter(Q(lease=None) | Q(leased_until__lte=now), state__in=AT_WORK)
    until = now + timedelta(seconds=settings.LEASE_SECONDS)
    if not free.filter(pk=plan_id).update(lease=token, leased_until=until):
        return None
    return Lease(Plan.objects.get(pk=plan_id), token)


def due() -> list[UUID]:
    """Plans are solved one at a time, so that each knows the seats that the one before took."""
    plans, now = _at_work(), timezone.now()
    queued = [plan for plan in plans if plan.state == Plan.State.SOLVING][1:]
    return [p.pk for p in plans if p not in queued and (not p.lease or p.leased_until <= now)]


@statements.query
def _at_work() -> QuerySet[Plan]:
    return Plan.objects.filter(state__in=AT_WORK).order_by("made_at")
