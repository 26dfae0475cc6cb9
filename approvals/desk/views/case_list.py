from django import forms
from django.db.models import F, Prefetch, Q, prefetch_related_objects
from django.http import HttpRequest, HttpResponse

from approvals.actors import Actor
from approvals.desk import cases
from approvals.desk.views.base import ListFilters, page_of, show, staff_page
from rebooking.travel import AGENT, names
from rebooking.travel.models import Booking

VIEWS = {"": "Open", "unclaimed": "Unclaimed", "mine": "Mine", "closed": "Closed"}


class Filters(ListFilters):
    view = forms.ChoiceField(required=False, choices=VIEWS)


@staff_page
def page(request: HttpRequest, actor: Actor) -> HttpResponse:
    filters, refusal = Filters(request.GET).read()
    view, every = filters.get("view"), cases.visible(actor)
    if view == "closed":
        matching = every.filter(closed_at__isnull=False).order_by("-closed_at")
    else:
        soonest = F("departs").asc(nulls_last=True)
        unread = F("unread_since").asc(nulls_last=True)
        matching = every.filter(closed_at=None).order_by(unread, soonest, "opened_at")
    if view in ("unclaimed", "mine"):
        matching = matching.filter(claimed_by=actor.user_id if view == "mine" else None)
    for word in filters.get("q", "").split()[:5]:
        named = Q(spellings__contains=names.search_term(word))
        matching = matching.filter(Q(subject__icontains=word) | named)

    found = page_of(matching.select_related("claimed_by"), filters.get("page"))
    prefetch_related_objects(found.rows, Prefetch("causes", cases.visible_causes(actor)))
    refs = [case.subject for case in found.rows if case.agent == AGENT]
    bookings = Booking.objects.in_bulk(refs)
    context = {
        "filters": filters,
        "is_filtered": any(filters.get(name) for name in ("q", "page")),
        "views": VIEWS,
        "page": found,
        "rows": [(case, case.agent == AGENT and bookings.get(case.subject)) for case in found.rows],
    }
    return show(request, actor, "cases", context, refusal)
