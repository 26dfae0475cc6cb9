"""Everything on a traveller's page, read from records in a fixed number of queries."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import chain
from operator import attrgetter
from uuid import UUID

from django.db.models import Exists, OuterRef, Q
from pydantic import TypeAdapter, ValidationError

from agent.models import Message, Run, Speaker, State, Status, ToolCall
from approvals.desk.models import Cause, Why
from approvals.models import Approval, Outcome, Use
from approvals.quotes import Json
from rebooking.assistant import receipts
from rebooking.chat import actions, cards
from rebooking.travel import AGENT, airports, trips, wording
from rebooking.travel.models import Change, Flight
from rebooking.travel.search import Wishes

RECENT = 60
WISHES = TypeAdapter(Wishes)
ENDINGS: dict[str, str] = {
    Outcome.REJECTED: "A reviewer declined",
    Outcome.EXPIRED: "Time ran out for",
    Outcome.WITHDRAWN: "A request was withdrawn for",
}


@dataclass(frozen=True)
class Line:
    """One entry of the transcript. `kind` is a speaker, `booked` or `event`."""

    id: str
    at: datetime
    kind: str
    text: str = ""
    approval: Approval | None = None


class Page:
    def __init__(self, ref: str, *, is_whole: bool = False) -> None:
        self._ref = ref
        self.is_whole = is_whole
        # Work is read before its results, so a page that says "finished" also has the new flight.
        tapped = Message.objects.filter(run=OuterRef("pk"), speaker=Speaker.PRESET)
        own = Run.objects.filter(conversation__in=actions.conversations(ref), finished_at=None)
        self._run = own.annotate(is_tapped=Exists(tapped)).first()
        self.is_tapped = bool(self._run and self._run.is_tapped)
        self._approvals = list(actions.requests(ref).order_by("requested_at"))
        self.trip = trips.load(ref)
        self.booking = self.trip.booking

    @property
    def legs(self) -> list[Json]:
        return [wording.booked_leg(leg.flight) for leg in self.trip.legs]

    @property
    def destination(self) -> str:
        journey = self.trip.to_rebook
        return airports.city(journey.legs[-1].flight.destination) if journey else ""

    @property
    def trouble(self) -> str:
        return receipts.DISRUPTIONS.get(self.trip.status, "")

    @property
    def stays(self) -> list[Change]:
        return [change for change in self._changes if change.hotel]

    @cached_property
    def lines(self) -> list[Line]:
        said = [Line(f"message-{m.pk}", m.at, m.speaker, m.text) for m in self._messages]
        lines = sorted([*said, *self._events()], key=attrgetter("at"))
        return lines if self.is_whole else lines[-RECENT:]

    @property
    def has_earlier(self) -> bool:
        return not self.is_whole and len(self._messages) + len(self._events()) > RECENT

    @property
    def after(self) -> int:
        return max((m.pk for m in self._messages if m.speaker == Speaker.TRAVELLER), default=0)

    @property
    def waiting(self) -> list[Approval]:
        return [approval for approval in self._approvals if approval.is_pending]

    @cached_property
    def cancelled_offers(self) -> set[str]:
        """Those that wait, though a flight of theirs has been cancelled since."""
        offers = {approval.offer_id: approval.offer_id.split("+") for approval in self.waiting}
        flights = Flight.objects.filter(pk__in=chain(*offers.values()), status="cancelled")
        gone = set(flights.values_list("pk", flat=True))
        return {offer for offer, ids in offers.items() if gone.intersection(ids)}

    @property
    def progress(self) -> str:
        """What is being done this moment, if anything."""
        for approval in self._approvals:
            if approval.is_usable or approval.use == Use.STARTED:
                approved = "Approved. " if approval.outcome == Outcome.APPROVED else ""
                what = "hotel" if approval.tool == "add_hotel" else f"flight to {self.destination}"
                return f"{approved}Booking your {what}"
        if not self._run or self._run.state != State.RUNNING or self.waiting:
            return ""
        if self._run.is_queued:
            return "It is busy, so your message is in a queue. You keep your place if you leave"
        if any(approval.run_id == self._run.pk for approval in self._approvals):
            return "Checking your booking"
        if self.is_tapped:
            return "Checking that it is still available"
        if self.trip.disrupted:
            return f"Checking flights to {self.destination}"
        return "Checking your booking"

    @property
    def offers(self) -> cards.Cards | None:
        """None while something is under way, since a tap would have to wait for it."""
        if self._run or self.waiting or self.progress:
            return None
        return cards.on_offer(self.trip, self._wishes())

    @property
    def case(self) -> Cause | None:
        """Why a person owes the traveller an answer."""
        owed = [c for c in self._causes if not c.case.closed_at and c.why != Why.AFTERWARDS]
        return owed[-1] if owed else None

    @property
    def is_with_staff(self) -> bool:
        return any(cause.case.has_chat for cause in self._causes)

    @cached_property
    def _causes(self) -> list[Cause]:
        current = Q(case__closed_at=None) | Q(case__has_chat=True)
        causes = Cause.objects.filter(current, case__agent=AGENT, case__subject=self._ref)
        return list(causes.select_related("case"))

    @property
    def written_since(self) -> set[UUID]:
        """The waiting requests that the traveller has written after."""
        said = [m.at for m in self._messages if m.speaker == Speaker.TRAVELLER]
        return {
            a.pk for a in self.waiting if said and a.waiting_since and said[0] > a.waiting_since
        }

    def _wishes(self) -> Wishes:
        """What the latest message had the agent search for, so that the cards fit its reply."""
        run_id = self._messages[0].run_id if self._messages else None
        if not (run_id and self.trip.disrupted):
            return Wishes()
        searches = ToolCall.objects.filter(
            message__run=run_id,
            message__speaker=Speaker.MODEL,
            tool="search_alternatives",
            status=Status.OK,
        )
        try:
            wishes = WISHES.validate_json(searches.values_list("arguments", flat=True).last() or "")
        except ValidationError:
            return Wishes()
        return replace(
            wishes, not_before=wishes.not_before and wishes.not_before.replace(tzinfo=None)
        )

    @cached_property
    def _changes(self) -> list[Change]:
        return list(self.booking.changes.select_related("hotel"))

    @cached_property
    def _messages(self) -> list[Message]:
        """Newest first. Staff may have written in an API client's conversation."""
        own = Q(conversation__asks_consent=True, conversation__client=None)
        shown = Q(speaker=Speaker.STAFF) | own & Q(speaker__in=[Speaker.TRAVELLER, Speaker.REPLY])
        found = Message.objects.filter(
            shown, conversation__agent=AGENT, conversation__subject=self._ref
        ).order_by("-pk")
        return list(found if self.is_whole else found[: RECENT + 1])

    def _events(self) -> list[Line]:
        """Every purchase, and how requests ended that have no reply in this conversation."""
        bought = {change.approval_id: change.at for change in self._changes}
        own = {message.run_id for message in self._messages if message.speaker != Speaker.STAFF}
        events = []
        for approval in self._approvals:
            name = f"request-{approval.pk}"
            if approval.pk in bought:
                events.append(Line(name, bought[approval.pk], "booked", approval=approval))
            elif approval.run_id not in own and approval.decided_at and (how := _ending(approval)):
                what = approval.evidence["summary"] if approval.facts else "an unknown offer"
                words = f"{how} {what}. It was not booked."
                events.append(Line(f"{name}-ended", approval.decided_at, "event", words))
        return events


def _ending(approval: Approval) -> str:
    return ENDINGS.get(approval.outcome, "We could not get" if approval.use == Use.FAILED else "")
