"""What a subject has spent without review: a running total, so that its history is never read.

The total covers what was allowed after the budget's `counted_from`. As a policy's window moves on,
each amount is taken out once. All that writes here runs under the budget's lock.
"""

from datetime import datetime, timedelta
from decimal import Decimal

from django.db.models import QuerySet
from django.utils import timezone

from approvals import policy, statements
from approvals.models import Approval, Budget
from approvals.models.gate import EVER


def spent(budget: Budget, *, is_locked: bool = False) -> Decimal:
    """Within the policy's window, as of now. With the lock, the next call has less to read."""
    start = window_start(policy.of(budget.agent).limit.window_seconds)
    if budget.pk is None or start == budget.counted_from:
        return budget.spent
    if between := _counted_between(budget.pk, *sorted([start, budget.counted_from])):
        total = sum(amount for (amount,) in between)
        was_widened = start < budget.counted_from
        budget.spent += total if was_widened else -total
        budget.counted_from = start
        if is_locked:
            statements.save(budget, "spent", "counted_from")
    return budget.spent


def window_start(seconds: float | None) -> datetime:
    return timezone.now() - timedelta(seconds=seconds) if seconds else EVER


def count(approval: Approval, amount: Decimal) -> None:
    """Set what an automatic allowance takes from the limit. The caller saves `counted`."""
    budget, change = approval.budget, amount - approval.counted
    approval.counted = amount
    if change and approval.decided_at and approval.decided_at > budget.counted_from:
        budget.spent += change
        statements.save(budget, "spent")


@statements.query
def _counted_between(
    budget_id: int, after: datetime, until: datetime
) -> QuerySet[Approval, tuple[Decimal]]:
    decided = Approval.objects.filter(budget=budget_id, decided_at__gt=after, decided_at__lte=until)
    return decided.values_list("counted")
