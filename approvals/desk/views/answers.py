"""Approving and rejecting from a page, one request or several, and saying truly what came of it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html, format_html_join

from approvals import decisions
from approvals.actors import Actor
from approvals.desk import seen, warnings
from approvals.desk.cards import Card, rights
from approvals.desk.views.base import written
from approvals.errors import AlreadyDecided, Conflict
from approvals.models import Approval, Outcome
from approvals.presenters import About

OUTCOMES = {"approve": Outcome.APPROVED, "reject": Outcome.REJECTED}


class Answered(NamedTuple):
    card: Card
    remark: str = ""
    """What the reviewer must be told, unless all goes ahead as usual."""


def shown(request: HttpRequest, approval: Approval) -> seen.Seen:
    return seen.read(approval, request.POST.get(f"seen-{approval.pk}", ""))


def give(request: HttpRequest, actor: Actor, approval: Approval, outcome: Outcome) -> Answered:
    """An approval is refused unless its warnings are still those that the page showed."""
    note, (known, rows) = written(request), shown(request, approval)
    try:
        if outcome == Outcome.REJECTED:
            return Answered(Card(decisions.reject(approval.pk, actor=actor, note=note, seen=rows)))
        now = warnings.of([approval])[approval]
        is_stale = [warning.key for warning in now] != known and Card(approval).is_under_review
        if is_stale and not rights(actor, approval).obstacle:
            new = " ".join(warning.words for warning in now if warning.key not in known)
            change = new or "A warning that you were shown no longer holds."
            raise Conflict(f"It changed while you looked, so you have not approved it. {change}")
        final = not warnings.has(now, About.FIRST_OF_TWO)
        approval = decisions.approve(approval.pk, actor=actor, note=note, final=final, seen=rows)
    except AlreadyDecided as late:
        approval = late.approval
        # The second click of a double click is no conflict.
        if (approval.decided_by_id, approval.outcome) != (actor.user_id, outcome):
            raise
        return Answered(Card(approval), "had your answer already")
    return Answered(Card(approval), warnings.instead_of_buying(now))


def report(request: HttpRequest, answered: Iterable[Answered], outcome: Outcome) -> None:
    """One message for each kind of result."""
    groups = defaultdict(list)
    for card, remark in answered:
        groups[remark].append(card)
    for remark, cards in groups.items():
        words = format_html(
            "{} {} for {}.",
            cards[0].state.words if cards[0].advice else outcome.label,
            "the request" if len(cards) == 1 else f"{len(cards)} requests",
            format_html_join(", ", '<a href="{}">{}</a>', map(_link, cards)),
        )
        if remark:
            words += format_html(" {} {}.", "It" if len(cards) == 1 else "Each", remark)
        ids = " ".join(str(card.approval.pk) for card in cards)
        level = messages.WARNING if remark else messages.SUCCESS
        messages.add_message(request, level, words, extra_tags=ids)


def go_to(
    request: HttpRequest, actor: Actor, approval: Approval, done: str, *, draft: UUID
) -> HttpResponse:
    """To a request's page, unless it is now in another queue. `draft` names the note just sent."""
    if not actor.sees(approval):
        done += f" It is in the {approval.queue} queue."
    messages.info(request, done, extra_tags=str(draft))
    return (
        redirect("desk:approval", approval.pk) if actor.sees(approval) else back_to_queue(request)
    )


def back_to_queue(request: HttpRequest) -> HttpResponse:
    """With the filters that the reviewer came from."""
    filters = QueryDict(request.POST.get("back", "")[:500].lstrip("?"))
    return redirect(reverse("desk:queue", query=filters))


def _link(card: Card) -> tuple[str, str]:
    return reverse("desk:approval", args=[card.approval.pk]), card.label.who
