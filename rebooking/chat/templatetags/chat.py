"""A flight or a stay on a card, from a quote's facts or an approval's."""

from datetime import datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from django import template
from django.template.loader import render_to_string

from approvals.models import Approval
from rebooking.travel import airports

register = template.Library()

Legs = list[dict[str, Any]]


class Leg(NamedTuple):
    """All that a page shows of one flight."""

    number: str
    origin: str
    destination: str
    departs: str
    arrives: str
    city: str

    @classmethod
    def of(cls, leg: dict[str, Any]) -> "Leg":
        shown = (leg["number"], leg["origin"], leg["destination"], leg["departs"], leg["arrives"])
        return cls(*shown, city=airports.city(leg["origin"]))


@register.simple_tag
def offered_route(legs: Legs, instead_of: Legs) -> str:
    notes = _differences(instead_of, legs) if instead_of else []
    return _route(tuple(map(Leg.of, legs)), tuple(notes), is_offer=True)


@register.simple_tag
def booked_route(leg: dict[str, Any]) -> str:
    return _route((Leg.of(leg),), (), is_offer=False)


@lru_cache(maxsize=4096)
def _route(legs: tuple[Leg, ...], notes: tuple[str, ...], *, is_offer: bool) -> str:
    """Many travellers are shown the same flights, so each is drawn once. It names nobody."""
    at = datetime.fromisoformat
    context = {
        "first": legs[0],
        "last": legs[-1],
        "numbers": " and ".join(leg.number for leg in legs),
        "is_offer": is_offer,
        "length": at(legs[-1].arrives) - at(legs[0].departs),
        "notes": notes,
        "changes": [(leg, at(leg.departs) - at(last.arrives)) for last, leg in pairwise(legs)],
    }
    return render_to_string("chat/route.html", context)


@register.filter
def span(length: timedelta) -> str:
    """`3 h 15 min`, whether it lies ahead or behind."""
    hours, minutes = divmod(abs(length) // timedelta(minutes=1), 60)
    return " ".join(f"{n} {unit}" for n, unit in ((hours, "h"), (minutes, "min")) if n)


@register.filter
def against_plan(lateness: timedelta) -> str:
    if not lateness:
        return "as planned"
    return f"{span(lateness)} {'earlier' if lateness.days < 0 else 'later'} than planned"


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
