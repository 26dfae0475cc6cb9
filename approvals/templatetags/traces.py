from django import template
from django.utils.html import format_html

from approvals.conf import settings

register = template.Library()


@register.filter
def trace_link(trace_id: str) -> str:
    """The id, as a link into the trace viewer if there is one."""
    if not (trace_id and settings.TRACE_URL):
        return trace_id
    url = settings.TRACE_URL.replace("{trace_id}", trace_id)
    return format_html('<a href="{}" target="_blank" rel="noreferrer">{}</a>', url, trace_id)
