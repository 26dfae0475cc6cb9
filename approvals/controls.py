"""The supervisor's brake and accelerator. They shape new verdicts; those already given stand."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from django.db import connection, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from pydantic import BaseModel, ConfigDict, model_validator

from approvals import audit, policy, statements
from approvals.actors import Actor
from approvals.errors import Conflict, Forbidden, Invalid
from approvals.models import Control, Role
from approvals.money import Amount
from approvals.policy import Seconds

PARTS = ("limit", "deadline_seconds", "cap")
STALE = "Nothing was changed: another supervisor acted after you opened this page. Look again."
_LOCK = 0x636F6E74726F6C  # Any number that nothing else uses.


class Override(BaseModel):
    """What a supervisor asks for. Whatever is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")

    duration_seconds: Seconds
    limit: Amount | None = None
    deadline_seconds: Seconds | None = None
    cap: Amount | None = None
    agent: str = ""
    """Whose limit and deadline these are. Empty means the packaged agent's."""

    @model_validator(mode="after")
    def changes_something(self) -> "Override":
        if self.limit is None and self.deadline_seconds is None and self.cap is None:
            raise ValueError("give a limit, a deadline or a cap")
        return self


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

    def limit_of(self, agent: str) -> Decimal | None:
        """A supervisor's limit raises only the agent that it names, and holds down every other.

        None if it was lowered in another currency, so that no amount is known to be within it.
        """
        own, control = policy.of(agent).limit, self.limit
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


@transaction.atomic
def pause(*, actor: Actor, note: str = "") -> None:
    """Needs no `seen`, since it undoes nothing."""
    _lock(actor, pauses=True).update(ends_at=timezone.now())
    _begin(Control(pauses=True), actor)
    audit.record("spending.paused", actor, note=note)


@transaction.atomic
def resume(*, actor: Actor, note: str = "", seen: int | None = None) -> None:
    if _lock(actor, pauses=True, seen=seen).update(ends_at=timezone.now()):
        audit.record("spending.resumed", actor, note=note)


@transaction.atomic
def override(wanted: Override, *, actor: Actor, note: str = "", seen: int | None = None) -> None:
    """Each part that is given takes the place of that part alone. A new cap counts from zero."""
    earlier = _lock(actor, pauses=False, seen=seen)
    if wanted.agent and wanted.agent not in (known := policy.by_agent()):
        raise Invalid(f"agent: there is no such agent. There are: {', '.join(known)}.")
    terms = wanted.model_dump(exclude={"duration_seconds"})
    terms["ends_at"] = timezone.now() + timedelta(seconds=wanted.duration_seconds)
    earlier.update(**{part: None for part in PARTS if terms[part] is not None})
    earlier.filter(**dict.fromkeys(PARTS)).update(ends_at=timezone.now())
    _begin(Control(**terms), actor)
    audit.record("override.set", actor, note=note, data=terms)


@transaction.atomic
def end_override(*, actor: Actor, note: str = "", seen: int | None = None) -> None:
    if _lock(actor, pauses=False, seen=seen).update(ends_at=timezone.now()):
        audit.record("override.ended", actor, note=note)


def reserve(control_id: int, amount: Decimal) -> bool:
    """Take `amount` from a cap if it fits. A negative amount gives it back."""
    control = Control.objects.select_for_update(no_key=True).get(pk=control_id)
    control.reserved += amount
    # A cap that was replaced a moment ago has no amount, and admits nothing more.
    if amount > 0 and (control.cap is None or control.reserved > control.cap):
        return False
    control.save(update_fields=["reserved"])
    return True


def _active(now: datetime) -> QuerySet[Control]:
    return Control.objects.filter(Q(ends_at=None) | Q(ends_at__gt=now)).order_by("pk")


_in_force_at = statements.query(_active)


def _begin(control: Control, actor: Actor) -> None:
    assert actor.user_id
    control.set_by_id = actor.user_id
    control.save()


def _lock(actor: Actor, *, pauses: bool, seen: int | None = None) -> QuerySet[Control]:
    """Supervisors act one at a time. Returns the controls of this kind that are in force."""
    actor.require(Role.SUPERVISOR)
    if actor.agents:
        raise Forbidden("The controls bind every agent, so they need a token that reaches all.")
    if connection.vendor == "postgresql":  # On SQLite, the transaction is the lock.
        with connection.cursor() as sql:
            sql.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
    active = _active(timezone.now()).filter(pauses=pauses)
    if seen is not None and active.filter(pk__gt=seen).exists():
        raise Conflict(STALE)
    return active
