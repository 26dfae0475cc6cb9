"""The rows behind a traveller's page. Each kind is one query, compiled once."""

from dataclasses import dataclass
from uuid import UUID

from django.db.models import FilteredRelation, Model, Q, QuerySet

from agent.models import Conversation, Message, Run, Speaker, ToolCall
from approvals import statements
from approvals.models import Approval, Cause
from approvals.quotes import Json
from rebooking.chat import actions
from rebooking.travel import AGENT, trips
from rebooking.travel.models import Flight
from rebooking.travel.trips import Trip

RECENT = 60


@dataclass(frozen=True)
class Records:
    run: Run | None
    """The chat's unfinished run."""
    wishes: Json
    approvals: list[Approval]
    trip: Trip
    messages: list[Message]
    """Newest first."""
    causes: list[Cause]
    cancelled: list[Flight]
    """The cancelled flights among those that a waiting request would book."""

    def values(self) -> list[list[object]]:
        """Every column of every row. An open page is redrawn only when one of them differs."""
        changes = self.trip.changes
        rows: list[Model] = [*self.approvals, *changes, *self.messages, *self.cancelled]
        rows += [self.trip.booking, *(leg.flight for leg in self.trip.legs), *self.trip.legs]
        rows += [*self.causes, *(cause.case for cause in self.causes)]
        rows += filter(None, [self.run, *(change.hotel for change in changes)])
        columns = [[getattr(row, f.attname) for f in row._meta.concrete_fields] for row in rows]
        return [*columns, [self.wishes]]


def load(ref: str, *, is_whole: bool) -> Records:
    # Work is read before its results, so a page that says "finished" also has the new flight.
    chats = _chats(ref)
    run = next(filter(None, (getattr(chat, "unfinished", None) for chat in chats)), None)
    approvals = _approvals(ref)
    awaited = [pk for each in approvals if each.is_pending for pk in each.offer_id.split("+")]
    return Records(
        run=run,
        wishes=chats[0].wishes if chats else {},
        approvals=approvals,
        trip=trips.load(ref),
        messages=_messages(ref, is_whole),
        causes=_causes(ref),
        cancelled=_cancelled(awaited) if awaited else [],
    )


@statements.query
def _chats(ref: str) -> QuerySet[Conversation]:
    """Each with its `unfinished` run, if it has one."""
    unfinished = FilteredRelation("runs", condition=Q(runs__finished_at=None))
    chats = actions.conversations(ref).annotate(unfinished=unfinished).order_by("created_at")
    return chats.select_related("unfinished")  # type: ignore[misc]


@statements.query
def taps(run_id: UUID) -> QuerySet[ToolCall, UUID]:
    tapped = ToolCall.objects.filter(message__run=run_id, message__speaker=Speaker.PRESET)
    return tapped.values_list("pk", flat=True)


@statements.query
def topics(run_id: UUID) -> QuerySet[Run, list[str]]:
    return Run.objects.filter(pk=run_id).values_list("topics", flat=True)


@statements.query
def _approvals(ref: str) -> QuerySet[Approval]:
    return actions.requests(ref).order_by("requested_at")


@statements.query
def _messages(ref: str, is_whole: bool) -> QuerySet[Message]:
    """Staff may have written in an API client's conversation."""
    own = Q(conversation__asks_consent=True, conversation__client=None)
    shown = Q(speaker=Speaker.STAFF) | own & Q(speaker__in=[Speaker.TRAVELLER, Speaker.REPLY])
    found = Message.objects.filter(shown, conversation__agent=AGENT, conversation__subject=ref)
    return found.order_by("-pk")[: None if is_whole else RECENT + 1]


@statements.query
def _causes(ref: str) -> QuerySet[Cause]:
    current = Q(case__closed_at=None) | Q(case__has_chat=True)
    causes = Cause.objects.filter(current, case__agent=AGENT, case__subject=ref)
    return causes.select_related("case")


@statements.query
def _cancelled(flight_ids: list[str]) -> QuerySet[Flight]:
    return Flight.objects.filter(pk__in=flight_ids, status=Flight.Status.CANCELLED)
