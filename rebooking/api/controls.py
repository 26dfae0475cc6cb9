from datetime import datetime

from ninja import Router
from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from approvals import controls
from approvals.actors import STAFF
from rebooking.api.base import Number, Out, Request

router = Router(tags=["controls"], by_alias=True)


class OverrideIn(controls.Override):
    model_config = ConfigDict(alias_generator=to_camel)


class OverrideOut(Out):
    limit: Number | None
    deadline_seconds: float | None
    cap: Number | None
    reserved: Number
    ends_at: datetime


class ControlsOut(Out):
    paused: bool
    override: OverrideOut | None


@router.get("/controls", response=ControlsOut)
def get_controls(request: Request) -> ControlsOut:
    request.auth.require(*STAFF)
    now = controls.in_force()
    override = now.override and OverrideOut.model_validate(now.override, from_attributes=True)
    return ControlsOut(paused=bool(now.pause), override=override)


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
    """For a set time, change the limit or the deadline, or cap all automatic spending."""
    controls.override(body, actor=request.auth)
    return get_controls(request)


@router.delete("/controls/override", response=ControlsOut)
def end_override(request: Request) -> ControlsOut:
    controls.end_override(actor=request.auth)
    return get_controls(request)
