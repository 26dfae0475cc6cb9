"""Deciding several requests at once. Each is still checked and audited by itself."""

from collections import defaultdict
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse

from approvals import decisions
from approvals.actors import DECIDERS, Actor
from approvals.errors import Invalid, Refusal
from approvals.models import Approval, Kind
from rebooking.desk.cards import Card, rights, total
from rebooking.desk.views.base import PAGE, show, staff_page, written
from rebooking.desk.views.decision import ANSWERS, back_to_queue
from rebooking.travel.wording import count


@staff_page
def page(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require(*DECIDERS)
    chosen, refusal = [], None
    try:
        chosen = _named(actor, request.GET.getlist("id"))
        if request.method == "POST":
            return _decide(request, actor)
    except Refusal as caught:
        refusal = caught

    rows, to_approve, to_reject = [], [], []
    for card in map(Card, chosen):
        may_decide, obstacle = rights(actor, card.approval)
        if not card.is_open or card.approval.kind == Kind.CONSENT:
            may_decide, obstacle = False, f"{card.state.words}, so it is left out."
        elif card.advice:
            may_decide, obstacle = False, "It needs an answer of its own, so it is left out."
        rows.append((card, obstacle))
        to_approve += [] if obstacle else [card.approval]
        to_reject += [card.approval] if may_decide else []
    context = {
        "rows": rows,
        "to_approve": to_approve,
        "to_reject": to_reject,
        "total": total((approval.amount, approval.currency) for approval in to_approve),
        "note": written(request),
    }
    return show(request, actor, "several", context, refusal)


def _named(actor: Actor, given: list[str]) -> list[Approval]:
    if len(given) > PAGE:
        raise Invalid(f"At most {PAGE} requests can be decided at once.")
    try:
        ids = [UUID(text) for text in given]
    except ValueError:
        raise Invalid("One of these is not a request's id.") from None
    return list(actor.visible().filter(pk__in=ids).order_by("expires_at", "pk"))


def _decide(request: HttpRequest, actor: Actor) -> HttpResponse:
    action, note = request.POST.get("do", ""), written(request)
    if action not in ANSWERS:
        raise Invalid("Choose to approve or to reject.")
    decisions.check_note(note)
    decide, outcome = ANSWERS[action]
    done, refused = [], defaultdict(list)
    # Only those that the page counted in its total.
    for approval in _named(actor, request.POST.getlist(action)):
        try:
            done.append(decide(approval.pk, actor=actor, note=note))
        except Refusal as refusal:
            refused[str(refusal)].append(approval.subject)

    if done:
        halfway = sum(approval.is_pending for approval in done)
        rest = f" {halfway} of them must also be approved by a second person." if halfway else ""
        messages.success(request, f"{outcome.label} {count(len(done), 'request')}.{rest}")
    for reason, subjects in refused.items():
        messages.error(request, f"Not {outcome}: {', '.join(subjects)}. {reason}")
    return back_to_queue(request)
