"""What has happened so far: earlier decisions, what was said, and the audit timeline."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple, TypedDict

from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals import presenters
from approvals.actors import Actor
from approvals.desk import readable
from approvals.desk.cards import Card, total
from approvals.models import Approval, AuditEntry, Case, Outcome, Use
from approvals.presenters import LATEST, Line, Presenter

LATELY = timedelta(hours=24)
OF_CLIENT = 10

EVENTS = {
    "approval.allowed": "Allowed without review",
    "approval.requested": "Sent for review",
    "approval.modified": "Swapped or edited",
    "approval.first_approved": "First approval given",
    "approval.extended": "Deadline extended",
    "call.denied": "Denied by the policy",
    "approval.granted": "Allowed as part of what a person approved",
    "call.started": "Started",
    "call.done": "Carried out",
    "call.failed": "Not carried out",
    "call.unknown": "Result unknown",
    "case.added_to": "Added to the case",
    "case.written": "Wrote to the {asker}",
    "case.replied": "The {asker} replied",
    "case.read": "Reply marked as read",
    "case.handed_back": "Handed back to the assistant",
    "case.ordered": "Ordered from the case",
}


class Said(NamedTuple):
    asker: list[str]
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
    actor: Actor, about: Approval | Case, lines: Sequence[Line], entries: QuerySet[AuditEntry]
) -> History:
    """A subject's past, without anything that tells of a request that the actor may not read."""
    requests = actor.visible().filter(agent=about.agent, subject=about.subject)
    latest = _cards(requests.order_by("-requested_at")[:LATEST])
    bought = (one.approval for one in latest if one.approval.use == Use.DONE and one.has_price)
    return {
        "earlier": latest,
        "spent": total((one.charged, one.currency) for one in bought),
        "transcript": _without_hidden_calls(actor, lines),
        "timeline": _timeline(actor.only_visible(entries), presenters.of(about.agent)),
    }


def around(actor: Actor, approval: Approval) -> History:
    its_run = Q(run_id=approval.run_id) if approval.run_id else Q()
    entries = AuditEntry.objects.filter(Q(approval_id=approval.pk) | its_run)
    return shown_to(actor, approval, presenters.of(approval.agent).transcript(approval), entries)


def of_client(actor: Actor, approval: Approval) -> list[Card]:
    """What else its client has waiting, and then the latest of what was decided, for any agent."""
    theirs = actor.visible().filter(requested_by=approval.requested_by_id).exclude(pk=approval.pk)
    waiting = theirs.filter(outcome=Outcome.PENDING).order_by("-expires_at")
    decided = theirs.filter(decided_at__gte=timezone.now() - LATELY).order_by("-decided_at")
    return _cards(waiting[:OF_CLIENT]) + _cards(decided[:OF_CLIENT])


def _cards(requests: QuerySet[Approval]) -> list[Card]:
    return list(map(Card, readable.for_list(requests.select_related("decided_by"))))


def said_about(approval: Approval, lines: list[Line]) -> Said:
    """The asker's words in this run, and the agent's as it made this call."""
    own = [line for line in lines if line.run_id == approval.run_id]
    asked = [line.text for line in own if line.speaker == "asker"][-3:]
    for line in own:
        if line.speaker == "agent" and any(call.pk == approval.call_id for call in line.calls):
            return Said(asked, line.text)
    return Said(asked, "")


def _without_hidden_calls(actor: Actor, lines: Sequence[Line]) -> list[Line]:
    """A call's result holds its reviewer's note."""
    asked = Approval.objects.filter(call_id__in=[call.pk for line in lines for call in line.calls])
    hidden = {one.call_id for one in asked.only("call_id", "agent", "queue") if not actor.sees(one)}
    kept = (one._replace(calls=[c for c in one.calls if c.pk not in hidden]) for one in lines)
    return [line for line in kept if line.calls or line.text]


def _timeline(entries: QuerySet[AuditEntry], presenter: Presenter) -> list[Event]:
    latest = list(entries.select_related("user", "detail").order_by("-pk")[:LATEST])
    return [Event(entry, _event(entry.action, presenter)) for entry in reversed(latest)]


def _event(action: str, presenter: Presenter) -> str:
    if words := presenter.events.get(action) or EVENTS.get(action):
        return words.format(asker=presenter.asker)
    return action.removeprefix("approval.").replace(".", " ").replace("_", " ").capitalize()
