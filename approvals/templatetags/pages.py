"""Money, times and icons, as every page shows them."""

from datetime import UTC, datetime
from decimal import Decimal
from functools import cache, lru_cache

from django import template
from django.templatetags.static import static
from django.utils import timezone
from django.utils.html import format_html

from approvals import money as amounts
from rebooking.travel import airports, wording

register = template.Library()

Moment = datetime | str
"""A string is ISO 8601 with its airport's offset, as quotes keep times."""


@register.filter
@lru_cache(4096)
def money(amount: Decimal | None, currency: str) -> str:
    return "No price" if amount is None else amounts.money(Decimal(amount), currency)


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


@register.filter
def moment(at: datetime) -> str:
    """A time that belongs to no airport. The browser restates it in its reader's zone."""
    words = f"{wording.day(at.astimezone(UTC))}, {at.astimezone(UTC):%H:%M} UTC"
    return format_html('<time datetime="{}" data-local>{}</time>', at.isoformat(), words)


@register.filter
def countdown(deadline: datetime) -> str:
    """Ticks by the server's clock. Without JavaScript it gives the deadline."""
    words = f"by {deadline.astimezone(UTC):%H:%M} UTC"
    markup = '<time class="countdown" datetime="{}" data-countdown>{}</time>'
    return format_html(markup, deadline.isoformat(), words)


@register.simple_tag
def server_time() -> int:
    return int(timezone.now().timestamp() * 1000)


@register.simple_tag
@cache
def icon(name: str) -> str:
    """One of the symbols in static/icons.svg."""
    markup = '<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>'
    return format_html(markup, static("icons.svg"), name)


def _parsed(moment: Moment) -> datetime:
    return datetime.fromisoformat(moment) if isinstance(moment, str) else moment
