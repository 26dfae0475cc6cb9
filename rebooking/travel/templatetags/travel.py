"""Airports and their local times, for pages."""

from datetime import datetime

from django import template

from rebooking.travel import airports, wording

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


def _parsed(moment: Moment) -> datetime:
    return datetime.fromisoformat(moment) if isinstance(moment, str) else moment
