"""What a supervisor does: pause, resume, override the policy, and end an override."""

from datetime import timedelta

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import BaseModel, ConfigDict, model_validator

from approvals import audit, policy
from approvals.actors import Actor
from approvals.controls.current import PARTS, active_at
from approvals.errors import Conflict, Forbidden, Invalid
from approvals.models import Control, Role
from approvals.money import Amount
from approvals.policy import Seconds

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
    active = active_at(timezone.now()).filter(pauses=pauses)
    if seen is not None and active.filter(pk__gt=seen).exists():
        raise Conflict(STALE)
    return active
