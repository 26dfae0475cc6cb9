"""The supervisor's brake and accelerator. They shape new verdicts; those already given stand."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from pydantic import BaseModel, ConfigDict, model_validator

from approvals import audit, statements
from approvals.actors import Actor
from approvals.models import Control, Role
from approvals.money import Amount
from approvals.policy import Seconds


class Override(BaseModel):
    """What a supervisor asks for. Whatever is left out stays as the policy has it."""

    model_config = ConfigDict(extra="forbid")

    duration_seconds: Seconds
    limit: Amount | None = None
    deadline_seconds: Seconds | None = None
    cap: Amount | None = None

    @model_validator(mode="after")
    def changes_something(self) -> "Override":
        if self.limit is None and self.deadline_seconds is None and self.cap is None:
            raise ValueError("give a limit, a deadline or a cap")
        return self


@dataclass(frozen=True)
class InForce:
    pause: Control | None
    override: Control | None


def in_force() -> InForce:
    latest = {control.pauses: control for control in _in_force_at(timezone.now())}
    return InForce(pause=latest.get(True), override=latest.get(False))


@transaction.atomic
def pause(*, actor: Actor, note: str = "") -> None:
    _begin(Control(pauses=True), actor)
    audit.record("spending.paused", actor, note=note)


@transaction.atomic
def resume(*, actor: Actor, note: str = "") -> None:
    if _end(actor, pauses=True):
        audit.record("spending.resumed", actor, note=note)


@transaction.atomic
def override(wanted: Override, *, actor: Actor, note: str = "") -> None:
    """Takes the place of any override in force, and its cap counts from zero."""
    terms = wanted.model_dump(exclude={"duration_seconds"})
    terms["ends_at"] = timezone.now() + timedelta(seconds=wanted.duration_seconds)
    _begin(Control(**terms), actor)
    audit.record("override.set", actor, note=note, data=terms)


@transaction.atomic
def end_override(*, actor: Actor, note: str = "") -> None:
    if _end(actor, pauses=False):
        audit.record("override.ended", actor, note=note)


def reserve(control_id: int, amount: Decimal) -> bool:
    """Take `amount` from a cap if it fits. A negative amount gives it back."""
    control = Control.objects.select_for_update(no_key=True).get(pk=control_id)
    control.reserved += amount
    if control.cap is not None and control.reserved > control.cap:
        return False
    control.save(update_fields=["reserved"])
    return True


def _active(now: datetime) -> QuerySet[Control]:
    return Control.objects.filter(Q(ends_at=None) | Q(ends_at__gt=now)).order_by("pk")


_in_force_at = statements.query(_active)


def _begin(control: Control, actor: Actor) -> None:
    _end(actor, pauses=control.pauses)
    assert actor.user_id
    control.set_by_id = actor.user_id
    control.save()


def _end(actor: Actor, *, pauses: bool) -> int:
    actor.require(Role.SUPERVISOR)
    return _active(timezone.now()).filter(pauses=pauses).update(ends_at=timezone.now())
