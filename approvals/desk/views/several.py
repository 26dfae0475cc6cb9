"""Deciding several requests at once. Each is still checked and audited by itself."""

from collections import defaultdict
from typing import NamedTuple
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from approvals import decisions
from approvals.actors import DECIDERS, Actor
from approvals.desk import seen, warnings
from approvals.desk.cards import Card, rights, total
from approvals.desk.views import answers
from approvals.desk.views.base import PAGE, show, staff_page, written
from approvals.errors import Conflict, Invalid, Refusal
from approvals.models import Approval
from approvals.presenters import About, RequestWarning


class Row(NamedTuple):
    card: Card
    warnings: list[RequestWarning]
    may_reject: bool
    obstacle: str
    """Why it cannot be approved here, if it cannot."""

    @property
    def seen(self) -> str:
        rows = {"Page": ["Decide together, which shows neither the evidence nor other offers"]}
        return seen.sign(self.card.approval, self.warnings, rows)


@staff_page
def page(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require(*DECIDERS)
    chosen, refusal = Approval.objects.none(), None
    try:
        chosen = _named(actor, request.GET.getlist("id"))
        if request.method == "POST":
            return _decide(request, actor)
    except Refusal as caught:
        refusal = caught

    rows = [_row(actor, Card(one), found) for one, found in warnings.of(chosen).items()]
    to_approve = [row for row in rows if not row.obstacle]
    bought = [
        one.card.approval for one in to_approve if not warnings.instead_of_buying(one.warnings)
    ]
    context = {
        "rows": rows,
        "to_approve": to_approve,
        "to_reject": [row for row in rows if row.may_reject],
        "bought": bought,
        "total": total((one.amount, one.currency) for one in bought if Card(one).has_price),
        "tally": warnings.tally(row.warnings for row in to_approve),
        "note": written(request),
    }
    return show(request, actor, "approvals/desk/several.html", context, refusal)


def _row(actor: Actor, card: Card, found: list[RequestWarning]) -> Row:
    if not card.is_under_review:
        return Row(card, found, False, f"{card.state.words}, so it is left out.")
    if card.advice:
        return Row(card, found, False, "It needs an answer of its own, so it is left out.")
    may_decide, obstacle = rights(actor, card.approval)
    if not obstacle and warnings.has(found, About.WRITTEN):
        obstacle = "Open it to read what they wrote. It is not approved with the others."
    return Row(card, found, may_decide, obstacle)


def _named(actor: Actor, given: list[str]) -> QuerySet[Approval]:
    if len(given) > PAGE:
        raise Invalid(f"At most {PAGE} requests can be decided at once.")
    try:
        ids = [UUID(text) for text in given]
    except ValueError:
        raise Invalid("One of these is not a request's id.") from None
    return actor.visible().filter(pk__in=ids).order_by("expires_at", "pk")


def _decide(request: HttpRequest, actor: Actor) -> HttpResponse:
    action = request.POST.get("do", "")
    if not (outcome := answers.OUTCOMES.get(action)):
        raise Invalid("Choose to approve or to reject.")
    decisions.check_note(written(request))
    done, refused = [], defaultdict(list)
    # Only those that the page counted on its button.
    for approval in _named(actor, request.POST.getlist(action)):
        try:
            done.append(answers.give(request, actor, approval, outcome))
        except Refusal as refusal:
            refused[str(refusal)].append(approval.subject)

    answers.report(request, done, outcome)
    if refused:
        told = (f"Not {outcome}: {', '.join(whose)}. {why}" for why, whose in refused.items())
        raise Conflict(" ".join(told))
    return answers.back_to_queue(request)
