"""What an agent has spent without review, over all of its subjects, if its policy has a `total`.

The running total is the sum of `in_total` over what was allowed after its `counted_from`. Only a
verdict takes its lock. A call that fails or costs less just lowers its own `counted`, and the next
verdict takes the difference out. So no purchase waits for this lock while it holds others.
"""

from datetime import datetime
from decimal import Decimal

from django.db.models import F, QuerySet

from approvals import spending, statements
from approvals.models import AgentTotal, Approval
from approvals.models.gate import EVER
from approvals.policy import Policy


def lock(agent: str, rules: Policy) -> AgentTotal:
    """The total as of now. Each allowance is read once, as it leaves the window."""
    [total] = AgentTotal.objects.raw(
        "INSERT INTO approvals_agenttotal (agent, spent, counted_from, policy_version) "
        "VALUES (%s, 0, %s, '') ON CONFLICT (agent) DO UPDATE SET agent = excluded.agent "
        "RETURNING agent, spent, counted_from, policy_version",
        [agent, EVER],
    )
    if total.policy_version != rules.version:  # Its window may differ, or it had no total.
        total.counted_from, total.policy_version = _start(rules), rules.version
        since = _since(agent, total.counted_from)
        since.exclude(in_total=F("counted")).update(in_total=F("counted"))
        total.spent = sum(since.values_list("in_total", flat=True), Decimal(0))
    for approval in _catch_up(total, rules):
        approval.in_total = approval.counted
        statements.save(approval, "in_total")
    statements.save(total, "spent", "counted_from", "policy_version")
    return total


def add(total: AgentTotal, approval: Approval) -> None:
    """Count a new automatic allowance. The caller saves `in_total`."""
    if approval.decided_at and approval.decided_at > total.counted_from:
        approval.in_total = approval.counted
        total.spent += approval.counted
        statements.save(total, "spent")


def spent(agent: str, rules: Policy) -> Decimal:
    """Without the lock, for a verdict that allows nothing."""
    if not rules.total:
        return Decimal(0)
    if total := AgentTotal.objects.filter(agent=agent, policy_version=rules.version).first():
        _catch_up(total, rules)
        return total.spent
    return sum(_since(agent, _start(rules)).values_list("counted", flat=True), Decimal(0))


def _catch_up(total: AgentTotal, rules: Policy) -> list[Approval]:
    """Take out what has left the window and what was given back, and return the latter."""
    if (start := _start(rules)) > total.counted_from:
        total.spent -= sum(held for (held,) in _between(total.agent, total.counted_from, start))
        total.counted_from = start
    lowered = _lowered(total.agent)
    for approval in lowered:
        if approval.decided_at and approval.decided_at > total.counted_from:
            total.spent -= approval.in_total - approval.counted
    return lowered


def _start(rules: Policy) -> datetime:
    return spending.window_start(rules.total.window_seconds if rules.total else None)


def _since(agent: str, start: datetime) -> QuerySet[Approval]:
    return Approval.objects.filter(agent=agent, decided_at__gt=start)


@statements.query
def _between(agent: str, after: datetime, until: datetime) -> QuerySet[Approval, tuple[Decimal]]:
    return _since(agent, after).filter(decided_at__lte=until).values_list("in_total")


@statements.query
def _lowered(agent: str) -> QuerySet[Approval]:
    lowered = Approval.objects.filter(agent=agent, in_total__gt=F("counted"))
    return lowered.only("decided_at", "counted", "in_total")
