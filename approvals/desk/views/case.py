from uuid import UUID, uuid4

from django import forms
from django.contrib import messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agent import runs
from approvals import allowances, audit
from approvals.actors import Actor
from approvals.desk import cases, history, news, replies
from approvals.desk.cards import Card
from approvals.desk.models import Case
from approvals.desk.views.base import cleaned, show, staff_page, written
from approvals.errors import Invalid, Refusal
from approvals.models import AuditEntry, Budget
from rebooking.travel import wording
from rebooking.travel.desk import offers, orders
from rebooking.travel.search import Wishes
from rebooking.travel.trips import Trip


class Search(forms.Form):
    cheapest = forms.BooleanField(required=False)
    day = forms.DateField(required=False)
    flight = forms.CharField(required=False, max_length=64)
    any_cabin = forms.BooleanField(required=False)


class Words(forms.Form):
    text = forms.CharField(label="Message", max_length=runs.MESSAGE_LENGTH)
    key = forms.CharField(required=False, max_length=64)


class Step(forms.Form):
    do = forms.CharField(label="Action")
    holder = forms.IntegerField(required=False)
    approval = forms.UUIDField(required=False)


@staff_page
def page(request: HttpRequest, actor: Actor, case_id: UUID) -> HttpResponse:
    mine = cases.visible(actor).select_related("claimed_by", "closed_by")
    case, refusal, wishes = mine.get(pk=case_id), None, Wishes()
    try:
        if request.method == "POST":
            return _act(request, actor, case)
        given = cleaned(Search(request.GET))
        wishes = Wishes("cheapest" if given.pop("cheapest") else "earliest", **given)
    except Refusal as caught:
        case, refusal = mine.get(pk=case_id), caught

    version = news.version_of(case)  # Read first, so that it never covers more than the page shows.
    own = cases.visible_causes(actor).filter(case=case)
    causes = list(own.select_related("approval__decided_by", "run"))
    trip = cases.trip_of(case.agent, case.subject)
    said, entries = news.messages(case), _entries(actor, case)
    context = {
        **history.shown_to(actor, case.agent, case.subject, said, entries),
        "case": case,
        "version": version,
        "is_shared": case.causes.count() > len(causes),
        "causes": [(cause, cause.approval and Card(cause.approval)) for cause in causes],
        "is_frozen": Budget.objects.filter(
            agent=case.agent, subject=case.subject, frozen=True
        ).exists(),
        "wishes": wishes,
        "key": uuid4(),
        "message_length": runs.MESSAGE_LENGTH,
        "note": written(request),
        "text": written(request, "text"),
        **(_travel(case, trip, wishes) if trip else {}),
    }
    return show(request, actor, "case", context, refusal)


def _entries(actor: Actor, case: Case) -> QuerySet[AuditEntry]:
    """Without the notes on cases that the actor may not read."""
    if not case.subject:
        named = Q(data__contains=str(case.pk))
        return AuditEntry.objects.filter(named, subject="", at__gte=case.opened_at)
    entries = audit.about([case.subject], case.agent)
    if actor.has_every_queue:
        return entries
    own = cases.visible(actor).filter(agent=case.agent, subject=case.subject)
    readable = Q(approval_id__isnull=False) | Q(user=actor.user_id)
    for case_id in own.values_list("pk", flat=True):
        readable |= Q(data__contains=str(case_id))
    return entries.filter(readable)


def _travel(case: Case, trip: Trip, wishes: Wishes) -> dict[str, object]:
    is_open = not (case.closed_at or trip.booking.retired_at)
    return {
        "trip": trip,
        "legs": [wording.booked_leg(leg.flight) for leg in trip.legs],
        "flights": offers.flights_for(trip, wishes, size=5) if is_open else [],
        "hotels": offers.hotels_for(trip) if is_open else [],
    }


def _act(request: HttpRequest, actor: Actor, case: Case) -> HttpResponse:
    step, note = cleaned(Step(request.POST)), written(request)
    version = request.POST.get("version")
    match step["do"]:
        case "claim":
            cases.claim(case.pk, actor=actor, holder_id=step["holder"])
        case "release":
            cases.release(case.pk, actor=actor)
        case "write":
            words = Words({"text": written(request, "text"), "key": written(request, "key")})
            orders.write(case, actor=actor, version=version, **cleaned(words))
            messages.success(request, "Sent to the traveller.", extra_tags=f"text-{case.pk}")
        case "happened" | "did_not_happen" as finding if step["approval"]:
            allowances.settle(step["approval"], happened=finding == "happened", actor=actor)
        case "read" | "hand_back" as how:
            replies.mark_read(case.pk, actor=actor, version=version, hands_back=how == "hand_back")
        case "lift":
            cases.lift(case.pk, actor=actor, note=note, version=version)
        case "close":
            cases.close(case.pk, actor=actor, note=note, version=version)
            messages.success(request, "The case is closed.", extra_tags=str(case.pk))
            return redirect("desk:cases")
        case _:
            raise Invalid("Choose what to do with this case.")
    return redirect("desk:case", case.pk)
