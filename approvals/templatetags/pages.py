"""The old name of the `approvals` and `travel` libraries, until no template loads it."""

from django import template

from approvals.templatetags import approvals
from rebooking.travel.templatetags import travel

register = template.Library()
register.tags |= approvals.register.tags
register.filters |= approvals.register.filters | travel.register.filters
