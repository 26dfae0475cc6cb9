"""What a reviewer does for a traveller from a case: book through the gate, and write to them."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from django.db import transaction

from agent import runs
from agent.llm.prompts import Proposal
from agent.models import Conversation, Message, Speaker, ToolCall
from approvals import decisions, gate
from approvals.actors import DECIDERS, Actor
from approvals.desk import cases, news
from approvals.errors import Conflict, Forbidden, Invalid, Unavailable
from approvals.models import Approval, Case, Kind, Outcome, Use
from approvals.notifications import outbox
from approvals.quotes import Json, Quote
from rebooking.chat.actions import conversation_of
from rebooking.travel import AGENT, pricing
from rebooking.travel.desk import offers
from rebooking.travel.models import Booking


@dataclass
class Order:
    case: Case
    tool: str
    arguments: Json

    @cached_property
    def quote(self) -> Quote:
        quote = pricing.quote(self.tool, self.arguments)
        if quote.amount is None and self.tool != "refund_booking":
            raise Unavailable("Our records have no such offer.")
        return quote

    @property
    def terms(self) -> str:
        return self.quote.terms


@transaction.atomic
def place(
    order: Order, *, terms: str, actor: Actor, note: str = "", version: str | None
) -> Approval:
    """An ordinary run, whose consent and approval commit with its request.

    It is left in the queue if the reviewer may not approve it, or not alone.
    """
    case = order.case
    actor.require(*DECIDERS)
    if case.closed_at:
        raise Conflict("This case is already closed.")
    decisions.check_note(note)
    if terms != order.terms:
        raise Conflict("The price or the times changed while you were looking. Check them again.")
    asked = _awaiting_consent(order) or _request(order, actor)
    seen = order.quote.model_dump(mode="json", include={"amount", "currency", "facts", "evidence"})
    case = cases.lock(case.pk, actor)
    news.check(case, version)
    if not case.claimed_by_id:  # So that it stays open for whatever else they mean to do.
        cases.claim(case.pk, actor=actor)
    cases.record("case.ordered", case, actor, note, approval=asked.pk, seen=seen)
    approval = decisions.consent(asked.pk, actor=actor)
    if approval.is_pending:
        with suppress(Forbidden):
            approval = decisions.approve(approval.pk, actor=actor, note=note)
    if not approval.is_pending:  # A person booked it, within the limit or not, and nobody waited.
        approval.decided_by_id, approval.waiting_since = actor.user_id, None
        approval.save(update_fields=["decided_by", "waiting_since"])
    return approval


def _awaiting_consent(order: Order) -> Approval | None:
    """The agent may have read the traveller's answer to the reviewer, and proposed the same."""
    about = {"budget__agent": order.case.agent, "budget__subject": order.case.subject}
    for card in Approval.objects.filter(**about, kind=Kind.CONSENT, outcome=Outcome.PENDING):
        if card.tool == order.tool and not card.is_overdue and card.quote.covers(order.quote):
            return card
    return None


def _request(order: Order, actor: Actor) -> Approval:
    case = order.case
    conversation = Conversation(
        agent=case.agent, subject=case.subject, client_id=actor.user_id, asks_consent=True
    )
    preset = Proposal(order.tool, order.arguments)
    verb = "Book" if order.tool in offers.SWAPPABLE else "Go ahead with"
    run = runs.send(conversation, f"{verb} {order.quote.evidence['summary']}.", preset=preset)
    # Nobody is named as having asked, since a reviewer on a case acts on their own authority.
    call = gate.Call(
        agent=case.agent,
        tool=order.tool,
        arguments=order.arguments,
        id=ToolCall.objects.get(message__run=run).pk,
        run_id=run.pk,
        asks_consent=True,
    )
    asked = gate.request(call, order.quote)
    if isinstance(asked, gate.Refused):
        raise Conflict(asked.reason)
    # The request holds the subject's lock, so a double click's twin has committed by now.
    if _has_twin(asked):
        raise Conflict("This has already been asked for, and is waiting or being booked.")
    return asked


def _has_twin(asked: Approval) -> bool:
    same_tool = Approval.objects.filter(budget=asked.budget_id, tool=asked.tool)
    return any(
        other.is_usable or other.use == Use.STARTED or (other.is_pending and not other.is_overdue)
        for other in same_tool.exclude(pk=asked.pk)
        if other.facts == asked.facts
    )


@transaction.atomic
def write(case: Case, text: str, *, actor: Actor, key: str = "", version: str | None) -> None:
    """The words appear in the traveller's chat, and their replies now come to this case.

    Sending a `key` again adds nothing.
    """
    case = cases.lock(case.pk, actor, even_if_closed=True)
    if case.agent != AGENT or not Booking.objects.filter(pk=case.subject).exists():
        raise Invalid("This case has no booking, so there is nobody to write to.")
    digest = hashlib.sha256(f"{case.pk} {key} {text}".encode()).hexdigest() if key else ""
    if Message.objects.exclude(key="").filter(key=digest).exists():
        return
    chat = conversation_of(case.subject)
    message = chat.messages.create(speaker=Speaker.STAFF, text=text, key=digest)
    case.has_chat = True
    if not news.has_written_since(case, version):
        case.unread_since = None
    case.save(update_fields=["has_chat", "unread_since"])
    cases.record("case.written", case, actor, message=message.pk)
    outbox.pass_on(AGENT, case.subject, message.at)
