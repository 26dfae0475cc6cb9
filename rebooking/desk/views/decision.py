"""One request: its evidence, and what a reviewer can do with it."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html

from agent import edits
from approvals import decisions, policy
from approvals.actors import Actor
from approvals.errors import AlreadyDecided, Invalid, Refusal
from approvals.models import Approval, Kind, Outcome
from rebooking.desk import cases, history, offers, presence
from rebooking.desk.cards import Card, rights
from rebooking.desk.views.base import show, staff_page, written

ANSWERS = {
    "approve": (decisions.approve, Outcome.APPROVED),
    "reject": (decisions.reject, Outcome.REJECTED),
}


@staff_page
def page(request: HttpRequest, actor: Actor, approval_id: UUID) -> HttpResponse:
    mine = actor.visible().select_related("decided_by", "first_approved_by")
    approval, refusal = mine.get(pk=approval_id), None
    if request.method == "POST":
        try:
            return _act(request, actor, approval)
        except Refusal as caught:
            approval, refusal = mine.get(pk=approval_id), caught

    card = Card(approval, presence.others(presence.everyone(), actor)[approval.pk])
    is_under_review = card.is_open and approval.kind != Kind.CONSENT
    is_live = is_under_review and card.is_travel
    trip = cases.trip_of(approval.agent, approval.subject) if is_live else None
    extensions = policy.of(approval.agent).max_extensions - approval.extensions
    past = history.decisions_on(approval.agent, approval.subject)
    transcript = history.transcript_around(approval)
    about = {"agent": approval.agent, "key": approval.subject}
    context = {
        "approval": approval,
        "card": card,
        "rights": rights(actor, approval),
        "is_under_review": is_under_review,
        "extensions_left": 0 if approval.expires_at == approval.latest else extensions,
        "comparison": offers.comparison(card),
        "offers": offers.instead_of(card, trip) if trip else [],
        "change": offers.change_since(approval, trip) if trip else "",
        "spent": history.spent(past),
        "earlier": [other for other in past if other.approval.pk != approval.pk],
        "successor": next((c for c in past if c.approval.previous_id == approval.pk), None),
        "case": cases.visible(actor).filter(**about, closed_at=None).first(),
        "transcript": transcript,
        "said": history.said_about(approval, transcript),
        "timeline": history.timeline_around(approval),
        "note": written(request),
    }
    return show(request, actor, "decision", context, refusal)


def back_to_queue(request: HttpRequest) -> HttpResponse:
    """With the filters that the reviewer came from."""
    filters = QueryDict(request.POST.get("back", "")[:500].lstrip("?"))
    return redirect(reverse("desk:queue", query=filters))


def _act(request: HttpRequest, actor: Actor, approval: Approval) -> HttpResponse:
    note, action = written(request), request.POST.get("do", "")
    if (offer_id := request.POST.get("swap")) and Card(approval).is_travel:
        arguments = {**approval.arguments, offers.argument_of(approval.tool): offer_id}
        approval = edits.edit(approval.pk, arguments, actor=actor, note=note)
        messages.info(request, "Swapped. This new request needs its own decision.")
    elif action in ANSWERS:
        _answer(request, actor, approval, action)
        return back_to_queue(request)
    elif action == "extend":
        decisions.extend(approval.pk, actor=actor)
    elif action == "consent":
        actor.check_may_decide(approval)
        decisions.consent(approval.pk, actor=actor, note=note)
    else:
        raise Invalid("Choose what to do with this request.")
    return redirect("desk:approval", approval.pk)


def _answer(request: HttpRequest, actor: Actor, approval: Approval, action: str) -> None:
    decide, outcome = ANSWERS[action]
    try:
        approval = decide(approval.pk, actor=actor, note=written(request))
    except AlreadyDecided as late:
        approval = late.approval
        # The second click of a double click is no conflict.
        if (approval.decided_by_id, approval.outcome) != (actor.user_id, outcome):
            raise
    link = reverse("desk:approval", args=[approval.pk])
    words = format_html(
        '{} <a href="{}">the request for {}</a>.{}',
        Card(approval).state.words if approval.is_advice else outcome.label,
        link,
        Card(approval).who,
        " It now needs a second person." if approval.is_pending else "",
    )
    messages.success(request, words, extra_tags=str(approval.pk))
