from datetime import datetime

from ninja import Router
from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from approvals import controls
from approvals.actors import STAFF
from approvals.api.base import Number, Out, Request
from approvals.models import Control

router = Router(tags=["controls"], by_alias=True)


class OverrideIn(controls.Override):
    model_config = ConfigDict(alias_generator=to_camel)


class OverrideOut(Out):
    limit: Number | None
    deadline_seconds: float | None
    cap: Number | None
    reserved: Number
    agent: str | None
    """Whose limit it is. None means the packaged agent's."""
    limit_ends_at: datetime | None
    deadline_ends_at: datetime | None
    cap_ends_at: datetime | None
    ends_at: datetime
    """When the last of its parts ends."""


class ControlsOut(Out):
    paused: bool
    override: OverrideOut | None


@router.get("/controls", response=ControlsOut)
def get_controls(request: Request) -> ControlsOut:
    request.auth.require(*STAFF)
    now = controls.in_force()
    return ControlsOut(paused=bool(now.pause), override=_shown(now) if now.overrides else None)


@router.put("/controls/pause", response=ControlsOut)
def pause(request: Request) -> ControlsOut:
    """Send all spending to a person."""
    controls.pause(actor=request.auth)
    return get_controls(request)


@router.delete("/controls/pause", response=ControlsOut)
def resume(request: Request) -> ControlsOut:
    controls.resume(actor=request.auth)
    return get_controls(request)


@router.put("/controls/override", response=ControlsOut)
def override(request: Request, body: OverrideIn) -> ControlsOut:
    """For a set time, change the limit or the deadline, or cap all automatic spending.

    A part that is left out stays in force until its own end.
    """
    controls.override(body, actor=request.auth)
    return get_controls(request)


@router.delete("/controls/override", response=ControlsOut)
def end_override(request: Request) -> ControlsOut:
    controls.end_override(actor=request.auth)
    return get_controls(request)


def _shown(now: controls.InForce) -> OverrideOut:
    limit, deadline, cap = (part or Control() for part in (now.limit, now.deadline, now.cap))
    return OverrideOut(
        limit=limit.limit,
        deadline_seconds=deadline.deadline_seconds,
        cap=cap.cap,
        reserved=cap.reserved,
        agent=limit.agent or None,
        limit_ends_at=limit.ends_at,
        deadline_ends_at=deadline.ends_at,
        cap_ends_at=cap.ends_at,
        ends_at=max(control.ends_at for control in now.overrides if control.ends_at),
    )
