"""The controls that are in force, as a verdict reads them."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals import policy, statements
from approvals.models import Control

PARTS = ("limit", "deadline_seconds", "cap")


@dataclass(frozen=True)
class InForce:
    """The control behind each part. Each lasts until its own end."""

    pause: Control | None = None
    limit: Control | None = None
    deadline: Control | None = None
    cap: Control | None = None

    @property
    def overrides(self) -> list[Control]:
        return [control for control in (self.limit, self.deadline, self.cap) if control]

    @property
    def newest(self) -> int:
        """What a page passes back as `seen`, so that it cannot undo what it did not show."""
        return max((control.pk for control in (self.pause, *self.overrides) if control), default=0)

    def limit_of(self, agent: str, own: policy.Limit | None = None) -> Decimal | None:
        """A supervisor's limit raises only the agent that it names, and holds down every other.

        None if it was lowered in another currency, so that no amount is known to be within it.
        `own` is the policy's limit, by default that of the one in force.
        """
        own, control = own or policy.of(agent).limit, self.limit
        if not control or control.limit is None:
            return own.amount
        if control.names(agent):
            return control.limit
        if own.currency == control.rules.limit.currency:
            return min(own.amount, control.limit)
        return None if control.limit < control.rules.limit.amount else own.amount

    def deadline_of(self, agent: str) -> float | None:
        control = self.deadline
        return control.deadline_seconds if control and control.names(agent) else None


def in_force() -> InForce:
    newest_first = _in_force_at(timezone.now())[::-1]
    pause = next((control for control in newest_first if control.pauses), None)
    parts = (
        next((control for control in newest_first if getattr(control, part) is not None), None)
        for part in PARTS
    )
    return InForce(pause, *parts)


def reserve(control_id: int, amount: Decimal) -> bool:
    """Take `amount` from a cap if it fits. A negative amount gives it back."""
    control = Control.objects.select_for_update(no_key=True).get(pk=control_id)
    control.reserved += amount
    # A cap that was replaced a moment ago has no amount, and admits nothing more.
    if amount > 0 and (control.cap is None or control.reserved > control.cap):
        return False
    control.save(update_fields=["reserved"])
    return True


def active_at(now: datetime) -> QuerySet[Control]:
    return Control.objects.filter(Q(ends_at=None) | Q(ends_at__gt=now)).order_by("pk")


_in_force_at = statements.query(active_at)
