"""What has happened so far: earlier decisions, what was said, and the audit timeline."""

import re
from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from django.db.models import Q, QuerySet

from agent import arguments
from agent.models import Message, Run, Speaker, ToolCall
from approvals.models import Approval, AuditEntry, Use
from rebooking.desk.cards import Card, total

LATEST = 100

SPEAKERS = {
    Speaker.TRAVELLER: "Traveller",
    Speaker.MODEL: "Agent",
    Speaker.BRIEFING: "Records",
    Speaker.PRESET: "Chosen by a person",
    Speaker.REPLY: "Told to the traveller",
    Speaker.STAFF: "Desk",
}
EVENTS = {
    "approval.allowed": "Allowed without review",
    "approval.requested": "Sent for review",
    "approval.modified": "Swapped",
    "approval.first_approved": "First approval given",
    "approval.extended": "Deadline extended",
    "call.started": "Purchase started",
    "call.done": "Carried out",
    "call.failed": "Not carried out",
    "call.unknown": "Result unknown",
    "case.added_to": "Added to the case",
    "case.written": "Wrote to the traveller",
    "case.ordered": "Booking confirmed from the case",
}

NUMBER = r"(\d{1,3}(?:,\d{3}){1,4}(?:\.\d{1,3})?|\d{1,12}(?:\.\d{1,3})?)"
PRICE = re.compile(rf"[$€£¥] ?{NUMBER}|{NUMBER} ?(?:USD|EUR|GBP|dollars|euros|pounds)\b")


@dataclass(frozen=True)
class Line:
    message: Message
    calls: list[ToolCall]

    @property
    def speaker(self) -> str:
        conversation = self.message.conversation
        # Only the desk's own runs have both: see `orders.place`.
        is_desks = conversation.client_id and conversation.asks_consent
        speaker = self.message.speaker
        return Speaker.STAFF if is_desks and speaker == Speaker.TRAVELLER else speaker

    @property
    def label(self) -> str:
        return SPEAKERS.get(Speaker(self.speaker), self.speaker)


class Said(NamedTuple):
    traveller: list[Message]
    agent: str
    wrong_price: Decimal | None


class Event(NamedTuple):
    entry: AuditEntry
    words: str


def decisions_on(agent: str, subject: str) -> list[Card]:
    """The latest first."""
    every = Approval.objects.filter(agent=agent, subject=subject).select_related("decided_by")
    return [Card(approval) for approval in every.order_by("-requested_at")[:LATEST]]


def spent(cards: list[Card]) -> str:
    bought = (card.approval for card in cards if card.approval.use == Use.DONE)
    return total((approval.charged, approval.currency) for approval in bought)


def transcript_around(approval: Approval) -> list[Line]:
    if approval.run_id is None:
        return []
    conversation = Run.objects.filter(pk=approval.run_id).values("conversation")
    return transcript(Message.objects.filter(conversation__in=conversation))


def transcript(messages: QuerySet[Message]) -> list[Line]:
    latest = list(messages.select_related("conversation").order_by("-pk")[:LATEST])
    calls = defaultdict(list)
    for call in ToolCall.objects.filter(message__in=latest):
        calls[call.message_id].append(call)
    return [Line(message, calls[message.pk]) for message in reversed(latest)]


def said_about(approval: Approval, lines: list[Line]) -> Said:
    """The traveller's words in this run, and the agent's as it made this call."""
    own = [line for line in lines if line.message.run_id == approval.run_id]
    asked = [line.message for line in own if line.speaker == Speaker.TRAVELLER][-3:]
    for line in own:
        for call in line.calls:
            if call.pk == approval.call_id and line.speaker == Speaker.MODEL:
                prices = [] if approval.revision else _prices(line.message.text, call.arguments)
                is_wrong = prices and approval.amount not in prices
                return Said(asked, line.message.text, prices[0] if is_wrong else None)
    return Said(asked, "", None)


def timeline_around(approval: Approval) -> list[Event]:
    its_run = Q(run_id=approval.run_id) if approval.run_id else Q()
    return timeline(AuditEntry.objects.filter(Q(approval_id=approval.pk) | its_run))


def timeline(entries: QuerySet[AuditEntry]) -> list[Event]:
    latest = list(entries.select_related("user", "detail").order_by("-pk")[:LATEST])
    return [Event(entry, _event(entry.action)) for entry in reversed(latest)]


def _event(action: str) -> str:
    plain = action.removeprefix("approval.").replace(".", " ").replace("_", " ")
    return EVENTS.get(action, plain.capitalize())


def _prices(words: str, written_arguments: str) -> list[Decimal]:
    stated = [before or after for before, after in PRICE.findall(words)]
    given = arguments.loads(written_arguments) or {}
    stated += [str(given.get(name)) for name in ("amount", "price", "cost")]
    return [Decimal(text.replace(",", "")) for text in stated if re.fullmatch(NUMBER, text)]
