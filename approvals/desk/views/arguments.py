"""A request's arguments on pages of their own: all of them to read, and a form to edit them."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse

from approvals.actors import Actor
from approvals.desk import readable, seen
from approvals.desk.cards import Card
from approvals.desk.edit_form import EditForm
from approvals.desk.schemas import Schema
from approvals.desk.views import answers
from approvals.desk.views.base import show, staff_page, written
from approvals.errors import Refusal


@staff_page
def whole(request: HttpRequest, actor: Actor, approval_id: UUID) -> HttpResponse:
    card = Card(actor.visible().get(pk=approval_id))
    parts = {"Arguments": readable.whole(card.approval.arguments, card.schema)}
    parts |= {title: readable.whole(part, Schema()) for title, part in card.quote.items()}
    return show(request, actor, "approvals/desk/arguments.html", {"card": card, "parts": parts})


@staff_page
def edit(request: HttpRequest, actor: Actor, approval_id: UUID) -> HttpResponse:
    approval, refusal = actor.visible().get(pk=approval_id), None
    actor.check_may_decide(approval)
    card = Card(approval)
    form = EditForm(approval.arguments, card.schema)
    if request.method == "POST":
        try:
            arguments, shown = form.read(request.POST), answers.shown(request, approval).rows
            edited = card.presenter.edit(approval, arguments, actor, written(request), shown)
        except Refusal as caught:
            card, refusal = Card(actor.visible().get(pk=approval_id)), caught
        else:
            done = "Edited. The new request needs its own decision."
            return answers.go_to(request, actor, edited, done, draft=approval.pk)
    context = {
        "card": card,
        "form": form,
        "note": written(request),
        "seen": seen.sign(approval, [], {"Page": ["The form that edits the arguments"]}),
    }
    return show(request, actor, "approvals/desk/edit.html", context, refusal)
