"""A flight or a stay on a card, from a quote's facts or an approval's."""

import re
from datetime import date, datetime, timedelta
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from django import template
from django.template import Context
from django.template.loader import render_to_string
from django.urls import get_script_prefix, reverse
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString

from approvals.models import Approval
from approvals.quotes import Quote
from rebooking.chat.cards import Card
from rebooking.travel import airports, wording

register = template.Library()

Legs = list[dict[str, Any]]
GAP = SafeString("<gap>")
"""No escaped text can hold this."""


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


class Doing(NamedTuple):
    question: str
    yes: str
    done: str


DOINGS = {
    "rebook": Doing("Shall we book this?", "Confirm", "Flight booked"),
    "add_hotel": Doing("Shall we book this?", "Confirm", "Hotel booked"),
    "cancel_hotel": Doing("Shall we cancel this stay?", "Cancel this stay", "Hotel cancelled"),
    "refund_booking": Doing(
        "Shall we refund your trip?", "Refund and end my trip", "Refund agreed"
    ),
}
OFFERED = Doing("We have found you a flight", "Accept", "Flight booked")


@register.filter
def doing(approval: Approval, part: str) -> str:
    asked_for = DOINGS.get(approval.tool, DOINGS["rebook"])
    is_offer = approval.tool == "rebook" and not approval.run_id
    return str(getattr(OFFERED if is_offer else asked_for, part))


@register.filter
def buys(approval: Approval) -> bool:
    return approval.tool not in ("cancel_hotel", "refund_booking")


@register.filter
def holds(approval: Approval) -> bool:
    return bool(approval.facts) and buys(approval)


class Item(NamedTuple):
    """All that a page shows of a stay or a refund."""

    words: str = ""
    airport: str = ""
    check_out: date | None = None


@register.simple_tag(takes_context=True)
def item(context: Context, quote: Quote | Approval) -> str:
    return _what(quote) + _party(context, quote)


@register.simple_tag(takes_context=True)
def offer_cards(context: Context, cards: list[Card]) -> str:
    parts = []
    for card in cards:
        lateness = card.lateness if card.is_flight else None
        shared = _offer(_what(card.quote), card.name, lateness, card.is_earliest, card.needs_review)
        own = (_party(context, card.quote), escape(card.choice.shown), escape(card.token), "")
        parts += [part for pair in zip(shared, own, strict=True) for part in pair]
    return SafeString("".join(parts))


@lru_cache(maxsize=4096)
def _offer(
    item: str, name: str, lateness: timedelta | None, is_earliest: bool, needs_review: bool
) -> list[str]:
    context = {"item": item, "name": name, "lateness": lateness, "is_earliest": is_earliest}
    context |= {"needs_review": needs_review, "gap": GAP}
    return render_to_string("chat/offer.html", context).split(GAP)


def _what(quote: Quote | Approval) -> str:
    facts: dict[str, Any] = quote.facts
    evidence: dict[str, Any] = quote.evidence
    if legs := facts.get("legs"):
        notes = _differences(current, legs) if (current := evidence.get("current")) else []
        return _route(tuple(map(Leg.of, legs)), tuple(notes), is_offer=True)
    if "first_night" in facts:
        check_out = date.fromisoformat(facts["first_night"]) + timedelta(days=facts["nights"])
        stay = evidence["summary"].removeprefix("cancelling ")  # Its heading or button says that.
        return _item(Item(stay, facts["airport"], check_out))
    return _item(Item(" and ".join(map(_named, evidence["current"])) if facts else ""))


@lru_cache(maxsize=4096)
def _item(item: Item) -> str:
    return render_to_string("chat/item.html", {"item": item})


def _named(leg: dict[str, Any]) -> str:
    day = wording.day(datetime.fromisoformat(leg["departs"]))
    return f"{leg['number']} to {airports.city(leg['destination'])} on {day}"


def _party(context: Context, quote: Quote | Approval) -> str:
    if not isinstance(count := quote.facts.get("passengers"), int):
        return SafeString("")
    names = context["page"].booking.name + (f" and {count - 1} more" if count > 1 else "")
    return format_html(
        '<p class="muted small">For {}: {}</p>', wording.count(count, "passenger"), names
    )


@register.filter
def dialled(phone: str) -> str:
    return re.sub(r"\(0\)|[^+\d]", "", phone)


@register.simple_tag(takes_context=True)
def route(context: Context, name: str) -> str:
    """The address of one of the page's forms, which names the page's booking."""
    return f"{_path(name, get_script_prefix())}{context['here']}"


@cache
def _path(name: str, prefix: str) -> str:
    return reverse(f"chat:{name}")


@register.simple_tag(takes_context=True)
def hidden_fields(context: Context) -> str:
    markup = (
        '<input type="hidden" name="csrfmiddlewaretoken" value="{}">'
        '<input type="hidden" name="after" value="{}">'
    )
    return format_html(markup, str(context["csrf_token"]), context["page"].after)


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
    return approval.rule not in ("within_limit", "no_review", "afterwards", "part")


def _differences(current: Legs, proposed: Legs) -> list[str]:
    """What a traveller could overlook."""
    notes = []
    for verb, end, index in (("Leaves from", "origin", 0), ("Lands at", "destination", -1)):
        if (code := proposed[index][end]) != (planned := current[index][end]):
            notes.append(f"{verb} {airports.find(code).name} ({code}), not {planned}")
    cabins = {leg["cabin"] for leg in proposed} - {leg["cabin"] for leg in current}
    return notes + [f"The cabin changes to {cabin}" for cabin in sorted(cabins)]
