"""What a traveller's page shows, worked out from its `records`."""

import time
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from uuid import UUID

from django.utils.crypto import salted_hmac
from pydantic import TypeAdapter, ValidationError

from agent.models import Speaker, State
from approvals import outcomes
from approvals.models import Approval, Cause, Outcome, Use, Why
from approvals.quotes import Json
from rebooking.assistant import receipts
from rebooking.chat import cards, records
from rebooking.chat.records import RECENT
from rebooking.travel import airports, wording
from rebooking.travel.models import Change
from rebooking.travel.search import Wishes

WISHES = TypeAdapter(Wishes)
NOT_BOOKED = (Outcome.REJECTED, Outcome.EXPIRED, Outcome.WITHDRAWN, Use.FAILED)
# Others take seats and rooms without changing this booking's rows, so cards are good only so long.
FLIGHT_CARDS_SECONDS = 10
HOTEL_CARDS_SECONDS = 300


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
        self.is_whole = is_whole
        self._records = found = records.load(ref, is_whole=is_whole)
        self._run, self._approvals, self._messages = found.run, found.approvals, found.messages
        self.trip, self.booking = found.trip, found.trip.booking

    @cached_property
    def is_tapped(self) -> bool:
        """Whether the work under way began with a tap on a card."""
        return bool(self._run and records.taps(self._run.pk))

    @property
    def version(self) -> str:
        """What the page shows, and when it was drawn."""
        return f"{self._digest}.{time.time():.0f}"

    def is_same_as(self, version: str) -> bool:
        """Whether a page drawn with that `version` is still true."""
        digest, _, drawn = version.partition(".")
        if digest != self._digest or not (drawn.isdecimal() and len(drawn) < 20):
            return False
        lifetime = FLIGHT_CARDS_SECONDS if self.trip.disrupted else HOTEL_CARDS_SECONDS
        return self._is_busy or time.time() < int(drawn) + lifetime

    @cached_property
    def _digest(self) -> str:
        """Keyed, since the rows hold what the page does not show, such as prices."""
        by_the_clock = (self.progress, self.trip.status, self.destination)
        overdue = [approval.is_overdue for approval in self.waiting]
        state = (self._records.values(), by_the_clock, overdue, self.is_whole)
        return salted_hmac(__name__, repr(state), algorithm="sha256").hexdigest()[:32]

    @property
    def legs(self) -> list[Json]:
        return [wording.booked_leg(leg.flight) for leg in self.trip.legs]

    @cached_property
    def destination(self) -> str:
        journey = self.trip.to_rebook
        return airports.city(journey.legs[-1].flight.destination) if journey else ""

    @property
    def trouble(self) -> str:
        return receipts.DISRUPTIONS.get(self.trip.status, "")

    @property
    def stays(self) -> list[Change]:
        return [change for change in self._records.changes if change.hotel]

    @cached_property
    def lines(self) -> list[Line]:
        said = [Line(f"message-{m.pk}", m.at, m.speaker, m.text) for m in self._messages]
        lines = sorted([*said, *self._events], key=attrgetter("at"))
        return lines if self.is_whole else lines[-RECENT:]

    @property
    def has_earlier(self) -> bool:
        return not self.is_whole and len(self._messages) + len(self._events) > RECENT

    @property
    def after(self) -> int:
        return max((m.pk for m in self._messages if m.speaker == Speaker.TRAVELLER), default=0)

    @cached_property
    def waiting(self) -> list[Approval]:
        return [approval for approval in self._approvals if approval.is_pending]

    @property
    def cancelled_offers(self) -> set[str]:
        """Those that wait, though a flight of theirs has been cancelled since."""
        gone = {flight.pk for flight in self._records.cancelled}
        return {a.offer_id for a in self.waiting if gone.intersection(a.offer_id.split("+"))}

    @cached_property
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
        return None if self._is_busy else cards.on_offer(self.trip, self._wishes())

    @property
    def _is_busy(self) -> bool:
        return bool(self._run or self.waiting or self.progress)

    @property
    def case(self) -> Cause | None:
        """Why a person owes the traveller an answer."""
        causes = self._records.causes
        owed = [c for c in causes if not c.case.closed_at and c.why != Why.AFTERWARDS]
        return owed[-1] if owed else None

    @property
    def is_with_staff(self) -> bool:
        return any(cause.case.has_chat for cause in self._records.causes)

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
        if not (run_id and self.trip.disrupted and (searches := records.last_search(run_id))):
            return Wishes()
        try:
            wishes = WISHES.validate_json(searches[0][0])
        except ValidationError:
            return Wishes()
        return replace(
            wishes, not_before=wishes.not_before and wishes.not_before.replace(tzinfo=None)
        )

    @cached_property
    def _events(self) -> list[Line]:
        """Every purchase, and how requests ended that have no reply in this conversation."""
        bought = {change.approval_id: change.at for change in self._records.changes}
        own = {message.run_id for message in self._messages if message.speaker != Speaker.STAFF}
        events = []
        for approval in self._approvals:
            name = f"request-{approval.pk}"
            if approval.pk in bought:
                events.append(Line(name, bought[approval.pk], "booked", approval=approval))
            elif approval.run_id not in own and outcomes.ending(approval) in NOT_BOOKED:
                what = str(approval.evidence["summary"]) if approval.facts else "an unknown offer"
                words = f"{outcomes.words(approval, what).person} It was not booked."
                at = approval.decided_at or approval.requested_at
                events.append(Line(f"{name}-ended", at, "event", words))
        return events
