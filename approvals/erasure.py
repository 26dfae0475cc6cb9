"""Erasing a subject from approvals and the audit log's details."""

from collections.abc import Collection
from datetime import datetime, timedelta
from uuid import uuid4

from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals import audit, policy
from approvals.models import Approval, AuditDetail, Budget, Outcome, Use
from approvals.models.gate import ADVICE, ALLOWED, Replacement

ANONYMOUS = r"^erased-[0-9a-f]{32}$"
NO_CALL: dict[str, object] = {
    "arguments": {},
    "facts": {},
    "replaces": [],
    "offer_id": "",
    "concern": "",
    "reason": "Erased.",
}


def budgets(agent: str) -> QuerySet[Budget]:
    """Those that still name their subject."""
    return Budget.objects.filter(agent=agent).exclude(subject__regex=ANONYMOUS)


def lock(agent: str, subjects: Collection[str]) -> list[Budget]:
    rows = Budget.objects.filter(agent=agent, subject__in=subjects)
    return list(rows.select_for_update().order_by("pk"))


def active(agent: str, subjects: Collection[str], since: datetime) -> set[str]:
    recent = Q(requested_at__gte=since) | Q(decided_at__gte=since) | Q(started_at__gte=since)
    return _having(agent, subjects, recent)


def unsettled(agent: str, subjects: Collection[str]) -> set[str]:
    allowed = Q(outcome__in=ALLOWED, use__in=[Use.UNUSED, Use.STARTED, Use.UNKNOWN])
    return _having(agent, subjects, Q(outcome=Outcome.PENDING) | (allowed & ~Q(kind__in=ADVICE)))


def restricted(agent: str, subjects: Collection[str]) -> set[str]:
    """Those that could spend more if forgotten: after a rejection, or within a limit's window."""
    restricts = Q(budget__frozen=True)
    if seconds := policy.of(agent).limit.window_seconds:
        since = timezone.now() - timedelta(seconds=seconds)
        restricts |= Q(outcome=Outcome.AUTO, amount__gt=0, decided_at__gt=since)
    return _having(agent, subjects, restricts)


def erase_words(agent: str, subjects: Collection[str], locked: list[Budget]) -> None:
    """What people, models and tools wrote. A call that our records priced stays."""
    AuditDetail.objects.filter(entry__in=audit.about(subjects, agent)).delete()
    approvals = Approval.objects.filter(budget__in=locked)
    approvals.update(note="", evidence={}, result="", on_behalf_of="")
    approvals.filter(amount=None).update(**NO_CALL)


def anonymise(budget: Budget) -> str:
    """Erase all of a locked budget's calls, and give its subject a random name, as returned."""
    name = f"erased-{uuid4().hex}"
    Replacement.objects.filter(approval__budget=budget).delete()
    budget.approvals.update(subject=name, **NO_CALL)
    Budget.objects.filter(pk=budget.pk).update(subject=name)
    return name


def _having(agent: str, subjects: Collection[str], condition: Q) -> set[str]:
    theirs = Approval.objects.filter(
        condition, budget__in=Budget.objects.filter(agent=agent, subject__in=subjects)
    )
    return set(theirs.values_list("subject", flat=True).distinct())
