"""Stages and plans, for pages."""

from collections.abc import Iterator
from typing import NamedTuple

from django import template

from rebooking.storm.board import shared
from rebooking.storm.board.rows import Tally
from rebooking.storm.board.stages import Stage
from rebooking.storm.models import Plan

register = template.Library()

PLAN_STATES = {
    Plan.State.SOLVING: ("Working it out", "info"),
    Plan.State.PENDING: ("Waiting for a decision", "warning"),
    Plan.State.RUNNING: ("Being carried out", "info"),
    Plan.State.DONE: ("Done", "success"),
    Plan.State.REJECTED: ("Rejected", ""),
    Plan.State.EXPIRED: ("Expired", ""),
    Plan.State.FAILED: ("Failed", "error"),
}


class Share(NamedTuple):
    stage: Stage
    x: str
    width: str


@register.filter
def shares(tally: Tally) -> list[Share]:
    """A bar that fills from the left as a flight is cleared."""
    return list(_shares(tally))


def _shares(tally: Tally) -> Iterator[Share]:
    x, everyone = 0.0, tally.passengers
    for stage in (
        *(Stage.REBOOKED, Stage.REFUNDED, Stage.WAITING_FOR_REVIEW, Stage.OFFERED),
        *(Stage.TOLD, Stage.UNTOUCHED, Stage.WITHOUT_SEAT),
    ):
        if count := tally.counts[stage]:
            yield Share(stage, f"{x:.2f}%", f"{100 * count / everyone:.2f}%")
            x += 100 * count / everyone


@register.filter
def number(count: int) -> str:
    return f"{count:,}"


@register.filter
def state(plan: Plan) -> dict[str, str]:
    words, tone = PLAN_STATES[Plan.State(plan.current_state)]
    return {"words": words, "tone": tone}


@register.filter
def duration(minutes: float) -> str:
    parts = zip(divmod(round(minutes), 60), ("h", "min"), strict=True)
    return " ".join(f"{count} {unit}" for count, unit in parts if count) or "0 min"


@register.simple_tag
def stranded_passengers() -> int:
    return shared.stranded_passengers()


@register.filter
def percent(fraction: float) -> str:
    return f"{fraction:.1%}"
