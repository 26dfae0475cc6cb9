from django import forms
from django.db import models
from django.db.models import F, Prefetch, When, prefetch_related_objects
from django.http import HttpRequest, HttpResponse

from approvals import presenters
from approvals.actors import Actor
from approvals.desk import cases
from approvals.desk.views.base import ListFilters, page_of, search, show, staff_page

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
        soonest = F("needed_by").asc(nulls_last=True)
        unread = F("unread_since").asc(nulls_last=True)
        firsts = (When(presenter.first_cases(), then=0) for presenter in presenters.every())
        first = models.Case(*firsts, default=1).asc()
        matching = every.filter(closed_at=None).order_by(first, unread, soonest, "opened_at")
    if view in ("unclaimed", "mine"):
        matching = matching.filter(claimed_by=actor.user_id if view == "mine" else None)
    matching = matching.filter(search(filters.get("q", ""), "search_words", "subject"))

    found = page_of(matching.select_related("claimed_by"), filters.get("page"))
    prefetch_related_objects(found.rows, Prefetch("causes", cases.visible_causes(actor)))
    labels = {
        case: label
        for presenter, its in presenters.grouped(found.rows).items()
        for case, label in zip(its, presenter.case_labels(its), strict=True)
    }
    context = {
        "filters": filters,
        "is_filtered": any(filters.get(name) for name in ("q", "page")),
        "views": VIEWS,
        "page": found,
        "rows": [(case, labels[case]) for case in found.rows],
    }
    return show(request, actor, "approvals/desk/cases.html", context, refusal)
