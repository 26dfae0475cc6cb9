"""What has happened so far: earlier decisions, what was said, and the audit timeline."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple, TypedDict

from django.db.models import Q, QuerySet

from agent.models import Message, Run, Speaker, ToolCall
from approvals.actors import Actor
from approvals.desk.cards import Card, total
from approvals.models import Approval, AuditEntry, Use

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
    "case.replied": "The traveller replied",
    "case.read": "Reply marked as read",
    "case.handed_back": "Handed back to the assistant",
    "case.ordered": "Booking confirmed from the case",
}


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


class Event(NamedTuple):
    entry: AuditEntry
    words: str


class History(TypedDict):
    earlier: list[Card]
    spent: str
    transcript: list[Line]
    timeline: list[Event]


def shown_to(
    actor: Actor, agent: str, subject: str, said: QuerySet[Message], entries: QuerySet[AuditEntry]
) -> History:
    """A subject's past, without anything that tells of a request that the actor may not read."""
    requests = actor.visible().filter(agent=agent, subject=subject).select_related("decided_by")
    earlier = [Card(approval) for approval in requests.order_by("-requested_at")[:LATEST]]
    return {
        "earlier": earlier,
        "spent": _spent(earlier),
        "transcript": _without_hidden_calls(actor, _transcript(said)),
        "timeline": _timeline(actor.only_visible(entries)),
    }


def around(actor: Actor, approval: Approval) -> History:
    run = Run.objects.filter(pk=approval.run_id) if approval.run_id else Run.objects.none()
    said = Message.objects.filter(conversation__in=run.values("conversation"))
    its_run = Q(run_id=approval.run_id) if approval.run_id else Q()
    entries = AuditEntry.objects.filter(Q(approval_id=approval.pk) | its_run)
    return shown_to(actor, approval.agent, approval.subject, said, entries)


def _without_hidden_calls(actor: Actor, lines: list[Line]) -> list[Line]:
    """A call's result holds its reviewer's note."""
    asked = Approval.objects.filter(call_id__in=[call.pk for line in lines for call in line.calls])
    hidden = {one.call_id for one in asked.only("call_id", "agent", "queue") if not actor.sees(one)}
    kept = (Line(one.message, [c for c in one.calls if c.pk not in hidden]) for one in lines)
    return [line for line in kept if line.calls or line.message.text]


def _spent(cards: list[Card]) -> str:
    bought = (card.approval for card in cards if card.approval.use == Use.DONE)
    return total((approval.charged, approval.currency) for approval in bought)


def _transcript(messages: QuerySet[Message]) -> list[Line]:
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
                return Said(asked, line.message.text)
    return Said(asked, "")


def _timeline(entries: QuerySet[AuditEntry]) -> list[Event]:
    latest = list(entries.select_related("user", "detail").order_by("-pk")[:LATEST])
    return [Event(entry, _event(entry.action)) for entry in reversed(latest)]


def _event(action: str) -> str:
    plain = action.removeprefix("approval.").replace(".", " ").replace("_", " ")
    return EVENTS.get(action, plain.capitalize())
