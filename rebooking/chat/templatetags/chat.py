"""A flight or a stay on a card, from a quote's facts or an approval's."""

from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

from django import template

from approvals.models import Approval
from rebooking.travel import airports

register = template.Library()

Legs = list[dict[str, Any]]


@register.inclusion_tag("chat/route.html")
def route(legs: Legs, instead_of: Legs | None = None) -> dict[str, Any]:
    """A whole offer, with what it replaces, or else one leg of the itinerary."""
    at = datetime.fromisoformat
    return {
        "first": legs[0],
        "last": legs[-1],
        "is_whole": instead_of is not None,
        "length": at(legs[-1]["arrives"]) - at(legs[0]["departs"]),
        "notes": _differences(instead_of, legs) if instead_of else [],
        "changes": [
            {"leg": leg, "wait": at(leg["departs"]) - at(landing["arrives"])}
            for landing, leg in pairwise(legs)
        ],
    }


@register.filter
def numbers(legs: Legs) -> str:
    return " and ".join(leg["number"] for leg in legs)


@register.filter
def span(length: timedelta) -> str:
    """`3 h 15 min`, whether it lies ahead or behind."""
    hours, minutes = divmod(abs(length) // timedelta(minutes=1), 60)
    return " ".join(f"{n} {unit}" for n, unit in ((hours, "h"), (minutes, "min")) if n)


@register.filter
def alone(leg: dict[str, Any]) -> Legs:
    return [leg]


@register.filter
def needs_review(approval: Approval) -> bool:
    return approval.rule not in ("within_limit", "no_review", "afterwards")


def _differences(current: Legs, proposed: Legs) -> list[str]:
    """What a traveller could overlook."""
    notes = []
    for verb, end, index in (("Leaves from", "origin", 0), ("Lands at", "destination", -1)):
        if (code := proposed[index][end]) != (planned := current[index][end]):
            notes.append(f"{verb} {airports.find(code).name} ({code}), not {planned}")
    cabins = {leg["cabin"] for leg in proposed} - {leg["cabin"] for leg in current}
    return notes + [f"The cabin changes to {cabin}" for cabin in sorted(cabins)]
