"""Airports, their local times and stays, for pages."""

from datetime import datetime

from django import template

from approvals.actors import Actor
from rebooking.travel import airports, wording
from rebooking.travel.desk.offers import Lodged
from rebooking.travel.models import Change

register = template.Library()

Moment = datetime | str
"""A string is ISO 8601 with its airport's offset, as quotes keep times."""


@register.filter
def local(moment: datetime, airport: str) -> datetime:
    """`{{ flight.departs|local:flight.origin|clock }}`."""
    return airports.local(moment, airport)


@register.filter
def clock(moment: Moment) -> str:
    return f"{_parsed(moment):%H:%M}"


@register.filter
def day(moment: Moment) -> str:
    return wording.day(_parsed(moment))


@register.filter
def days_after(arrives: Moment, departs: Moment) -> str:
    return wording.days_later(_parsed(departs), _parsed(arrives))


@register.filter
def city(airport: str) -> str:
    return airports.city(airport)


register.filter("in_words", wording.booked)


@register.filter
def stays_shown_to(stays: list[Lodged], actor: Actor) -> list[Lodged]:
    """A reviewer reads only the purchases of their own queues."""
    bought = Change.objects.filter(pk__in=[lodged.stay.change.pk for lodged in stays])
    shown = set(actor.only_visible(bought))
    return [lodged for lodged in stays if lodged.stay.change in shown]


def _parsed(moment: Moment) -> datetime:
    return datetime.fromisoformat(moment) if isinstance(moment, str) else moment
