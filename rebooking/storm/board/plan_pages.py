"""Asking for a recovery plan, reading it, and deciding it."""

from decimal import Decimal
from uuid import UUID

from django import forms
from django.conf import settings
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from approvals.actors import Actor
from approvals.desk import seen, warnings
from approvals.desk.cards import Card, rights
from approvals.desk.views import answers
from approvals.desk.views.base import ListFilters, cleaned, page_of, show, staff_page, written
from approvals.errors import Invalid, Refusal
from approvals.models import Approval, Role
from rebooking.storm import plans
from rebooking.storm.board import presenter, shared, telling, troubles
from rebooking.storm.board.pages import chosen_flights
from rebooking.storm.models import Line, Plan

VIEWS = {
    Line.State.LEFT_OUT: "Left out",
    Line.State.SET_ASIDE: "Set aside",
    Line.State.PLANNED: "Planned",
    Line.State.OFFERED: "Offered",
    Line.State.ACCEPTED: "Being booked",
    Line.State.BOOKED: "Rebooked",
}


class Wanted(forms.Form):
    mode = forms.ChoiceField(label="What to do", choices=Plan.Mode)
    hours = forms.DecimalField(
        label="Hours to hold the seats",
        required=False,
        min_value=Decimal("0.25"),
        max_value=plans.LONGEST_HOLD_SECONDS // 3600,
    )


class Filters(ListFilters):
    view = forms.ChoiceField(required=False, choices=VIEWS)


@staff_page
def new(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require(Role.SUPERVISOR)
    flights, refusal = chosen_flights(request), None
    ids = {flight.id for flight in flights}
    if request.method == "POST":
        try:
            wanted = cleaned(Wanted(request.POST))
            hold = int((wanted["hours"] or 0) * 3600) or plans.HOLD_SECONDS
            plan = plans.start(wanted["mode"], ids or None, actor=actor, hold_seconds=hold)
            return redirect("storm:plan", plan.pk)
        except Refusal as caught:
            refusal = caught
    stuck = [one for one in troubles.everyone() if not ids or one.flight.id in ids]
    context = {
        "section": "storm:board",
        "flights": flights,
        "bookings": len(stuck),
        "passengers": sum(one.passengers for one in stuck),
        "hours": request.POST.get("hours", plans.HOLD_SECONDS // 3600),
        "waiting": plans.visible(actor) & plans.live(),
        "no_mail": not settings.MAILERS and telling.NO_MAIL,
    }
    return show(request, actor, "storm/new_plan.html", context, refusal)


@staff_page
def earlier(request: HttpRequest, actor: Actor) -> HttpResponse:
    filters, refusal = ListFilters(request.GET).read()
    page = page_of(plans.visible(actor).order_by("-made_at"), filters.get("page"))
    context = {"section": "storm:board", "page": page, "plans": page.rows}
    return show(request, actor, "storm/plans.html", context, refusal)


@staff_page
def page(request: HttpRequest, actor: Actor, plan_id: UUID) -> HttpResponse:
    plan = plans.visible(actor).get(pk=plan_id)
    filters, refusal = Filters(request.GET).read()
    if request.method == "POST":
        try:
            return _decide(request, actor, plan)
        except Refusal as caught:
            plan, refusal = plans.visible(actor).get(pk=plan_id), caught

    tally = plans.tally(plan)
    counts = [(state, VIEWS[state], n) for state in VIEWS if (n := tally.passengers[state])]
    view = filters.get("view") or (counts[0][0] if counts else "")
    lines = plan.lines.filter(state=view).select_related("booking")
    if view in plans.UNPLACED:
        lines = lines.alias(has_no_needs=Q(booking__needs="")).order_by("has_no_needs", "position")
    else:
        lines = lines.order_by("position")
    context: dict[str, object] = {
        "section": "storm:board",
        "plan": plan,
        "tally": tally,
        "summary": presenter.Summary(plan),
        "counts": counts,
        "view": view,
        "page": page_of(lines, filters.get("page")),
        "note": written(request),
        "no_mail": not settings.MAILERS and telling.NO_MAIL,
    }
    if plan.approval:
        context |= _decision(actor, plan, plan.approval)
    return show(request, actor, "storm/plan.html", context, refusal)


def _decision(actor: Actor, plan: Plan, approval: Approval) -> dict[str, object]:
    card, found = Card(approval), warnings.of([approval])[approval]
    shown = {"Approve button": [card.effect], **presenter.Summary(plan).seen}
    return {
        "card": card,
        "rights": rights(actor, approval),
        "warnings": found,
        "seen": seen.sign(approval, found, shown),
    }


def _decide(request: HttpRequest, actor: Actor, plan: Plan) -> HttpResponse:
    outcome = answers.OUTCOMES.get(request.POST.get("do", ""))
    if not (outcome and plan.approval):
        raise Invalid("Choose what to do with this plan.")
    answers.give(request, actor, plan.approval, outcome)
    shared.forget()
    return redirect("storm:plan", plan.pk)
