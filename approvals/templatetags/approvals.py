"""Money, times and icons, as every page shows them."""

from datetime import UTC, datetime
from decimal import Decimal
from functools import cache, lru_cache

from django import template
from django.templatetags.static import static
from django.utils import timezone
from django.utils.html import format_html

from approvals import money as amounts
from approvals import presenters
from approvals.conf import settings

register = template.Library()


@register.filter
@lru_cache(4096)
def money(amount: Decimal | None, currency: str) -> str:
    return "No price" if amount is None else amounts.money(Decimal(amount), currency)


@register.filter
def moment(at: datetime) -> str:
    """The browser restates it in its reader's zone."""
    utc = at.astimezone(UTC)
    words = f"{utc:%a} {utc.day} {utc:%b, %H:%M} UTC"
    return format_html('<time datetime="{}" data-local>{}</time>', at.isoformat(), words)


@register.filter
def countdown(deadline: datetime) -> str:
    """Ticks by the server's clock. Without JavaScript it gives the deadline."""
    words = f"by {deadline.astimezone(UTC):%H:%M} UTC"
    markup = '<time class="countdown" datetime="{}" data-countdown>{}</time>'
    return format_html(markup, deadline.isoformat(), words)


@register.simple_tag
def desk_site() -> presenters.Site:
    return presenters.site()


@register.simple_tag
def server_time() -> int:
    return int(timezone.now().timestamp() * 1000)


@register.simple_tag
@cache
def icon(name: str) -> str:
    """One of the symbols in static/approvals/icons.svg."""
    markup = '<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>'
    return format_html(markup, static("approvals/icons.svg"), name)


@register.filter
def trace_link(trace_id: str) -> str:
    """The id, as a link into the trace viewer if there is one."""
    if not (trace_id and settings.TRACE_URL):
        return trace_id
    url = settings.TRACE_URL.replace("{trace_id}", trace_id)
    return format_html('<a href="{}" target="_blank" rel="noreferrer">{}</a>', url, trace_id)
