"""The one confirmation by which a reviewer books, refunds or cancels from a case."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect

from approvals import gate
from approvals.actors import DECIDERS, Actor
from approvals.desk import cases, news
from approvals.desk.views.base import cleaned, show, staff_page, written
from approvals.errors import Forbidden, Invalid, Refusal
from approvals.models import Approval, Case
from approvals.money import money
from rebooking.travel.desk import offers, orders
from rebooking.travel.desk.orders import Order
from rebooking.travel.desk.presenter import ACTIONS, trip_of
from rebooking.travel.stays import MAX_NIGHTS, MAX_ROOMS


class Choice(forms.Form):
    tool = forms.ChoiceField(choices=[(tool, tool) for tool in ACTIONS])
    offer = forms.CharField(required=False, max_length=200)
    instead_of = forms.CharField(required=False, max_length=1100)
    first_night = forms.DateField(required=False)
    rooms = forms.IntegerField(required=False, min_value=1, max_value=MAX_ROOMS)
    nights = forms.IntegerField(required=False, min_value=1, max_value=MAX_NIGHTS)


@staff_page
def page(request: HttpRequest, actor: Actor, case_id: UUID) -> HttpResponse:
    actor.require(*DECIDERS)
    case = cases.visible(actor).get(pk=case_id)
    if not (trip := trip_of(case.agent, case.subject)) or trip.booking.retired_at:
        raise Http404
    context: dict[str, object] = {
        "case": case,
        "trip": trip,
        "section": "cases",
        "note": written(request),
        "version": news.version_of(case),
    }
    try:
        order = _order(case, cleaned(Choice(request.GET)))
        context |= _preview(order, actor)
        if request.method == "POST":
            return _place(request, actor, order)
    except Refusal as refusal:
        return show(request, actor, "travel/order.html", context, refusal)
    return show(request, actor, "travel/order.html", context)


def _order(case: Case, choice: dict[str, Any]) -> Order:
    tool, night = choice["tool"], choice["first_night"]
    stay = {"first_night": night and night.isoformat()}
    optional = {
        "rebook": {"instead_of": choice["instead_of"]},
        "add_hotel": stay | {"nights": choice["nights"] or 1, "rooms": choice["rooms"]},
        "cancel_hotel": stay,
    }.get(tool, {})
    arguments = {name: value for name, value in optional.items() if value}
    arguments["booking_ref"] = case.subject
    if tool in offers.NAMED_BY:
        if not choice["offer"]:
            raise Invalid("Choose a flight or a hotel.")
        arguments[offers.NAMED_BY[tool]] = choice["offer"]
    return Order(case, tool, arguments)


def _preview(order: Order, actor: Actor) -> dict[str, object]:
    quote, obstacle = order.quote, ""
    call = (order.tool, quote, order.arguments)
    [verdict] = gate.preview(order.case.agent, order.case.subject, [call])
    if verdict.is_denied:
        raise Forbidden(verdict.reason)
    if not verdict.allowed:
        try:
            actor.check_may_decide(Approval(queue=verdict.queue))
            if quote.amount != 0:
                actor.check_ceiling(quote.amount, quote.currency)
            obstacle = "A second person must also approve this." if verdict.needs_two else ""
        except Forbidden as refusal:
            obstacle = str(refusal)
    verb = ACTIONS[order.tool].verb
    effect = "Send for approval" if obstacle else f"Confirm and {verb}"
    if quote.amount:
        price = money(quote.amount, quote.currency)
        effect = f"Send {price} for approval" if obstacle else f"{effect} for {price}"
    shown: dict[str, Any] = {**quote.evidence, **quote.facts}
    return {
        "order": order,
        "travel": shown,
        "verdict": verdict,
        "obstacle": obstacle,
        "effect": effect,
        "heading": "Book" if order.tool in offers.SWAPPABLE else ACTIONS[order.tool].noun,
        "comparison": offers.compare(shown["current"], shown.get("legs", [])),
        "night_choices": range(1, MAX_NIGHTS + 1),
    }


def _place(request: HttpRequest, actor: Actor, order: Order) -> HttpResponse:
    if not request.POST.get("agreed"):
        raise Invalid("Book only what the traveller has agreed to, and tick the box to say so.")
    terms, version = request.POST.get("terms", ""), request.POST.get("version")
    approval = orders.place(order, terms=terms, actor=actor, note=written(request), version=version)
    if approval.is_pending:
        messages.info(request, "It is held, and waits in the queue for someone else to approve.")
    else:
        messages.success(request, "Confirmed. This page shows the booking once it is made.")
    return redirect("desk:case", order.case.pk)
