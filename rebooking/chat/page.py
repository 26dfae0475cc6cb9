"""What a traveller's page shows, worked out from its `records`."""

import time
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from uuid import UUID

from django.utils.crypto import salted_hmac

from agent.models import Speaker, State
from approvals import outcomes
from approvals.models import Approval, Cause, Kind, Outcome, Use, Why
from approvals.quotes import Json
from rebooking.assistant import receipts
from rebooking.assistant.waiting import RIVALS
from rebooking.chat import cards, filters, records
from rebooking.chat.records import RECENT
from rebooking.travel import airports, wording
from rebooking.travel.models import Change, Hotel

NOT_BOOKED = (Outcome.REJECTED, Outcome.EXPIRED, Outcome.WITHDRAWN, Use.FAILED)
DOING = {
    "add_hotel": "Booking your hotel",
    "cancel_hotel": "Cancelling your hotel",
    "refund_booking": "Arranging your refund",
}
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
    hotel: Hotel | None = None


class Page:
    def __init__(self, ref: str, *, is_whole: bool = False) -> None:
        self.is_whole = is_whole
        self._records = found = records.load(ref, is_whole=is_whole)
        self._run, self._approvals, self._messages = found.run, found.approvals, found.messages
        self.trip, self.booking = found.trip, found.trip.booking

    @cached_property
    def tapped(self) -> list[UUID]:
        """The calls under way that came from a tap on a card."""
        return records.taps(self._run.pk) if self._run else []

    @property
    def version(self) -> str:
        """What the page shows, and when it was drawn."""
        return f"{self._digest}.{time.time():.0f}"

    def is_same_as(self, version: str) -> bool:
        """Whether a page drawn with that `version` is still true."""
        digest, _, drawn = version.partition(".")
        if digest != self._digest or not (drawn.isdecimal() and len(drawn) < 20):
            return False
        has_flights = "rebook" not in self._barred and (self.trip.disrupted or self._is_changing)
        lifetime = FLIGHT_CARDS_SECONDS if has_flights else HOTEL_CARDS_SECONDS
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
    def is_on_waiting_list(self) -> bool:
        return hasattr(self.booking, "waiting")

    @cached_property
    def failures(self) -> list[str]:
        return wording.failures(self.trip)

    @property
    def staff_wrote_at(self) -> list[datetime]:
        return [m.at for m in self._messages if m.speaker == Speaker.STAFF]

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
                doing = DOING.get(approval.tool, f"Booking your flight to {self.destination}")
                return f"{approved}{doing}"
        if not self._run or self._run.state != State.RUNNING:
            return ""
        if any(approval.run_id == self._run.pk for approval in self.waiting):
            return "One moment"
        if self._run.is_queued:
            return "It is busy, so your message is in a queue. You keep your place if you leave"
        if any(approval.run_id == self._run.pk for approval in self._approvals):
            return "Checking your booking"
        if self.tapped:
            return "Checking that it is still available"
        if self.trip.disrupted:
            return f"Checking flights to {self.destination}"
        return "Checking your booking"

    @property
    def offers(self) -> cards.Cards | None:
        """None while work is under way, or a card waits for the traveller's own answer."""
        if self._is_busy:
            return None
        kept = self._records.wishes
        return cards.on_offer(self.trip, kept, self._barred, is_changing=self._is_changing)

    @property
    def _barred(self) -> set[str]:
        return {tool for approval in self.waiting for tool in RIVALS.get(approval.tool, ())}

    @property
    def _is_busy(self) -> bool:
        """An offer that they did not ask for may stand for hours, so it holds nothing up."""
        asked = (one for one in self.waiting if one.run_id)
        return bool(self.progress) or any(one.kind == Kind.CONSENT for one in asked)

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

    @cached_property
    def _is_changing(self) -> bool:
        """They have asked for other flights since booking one, with the button or in words."""
        if not self.trip.changeable:
            return False
        if filters.CHANGING in self._records.wishes:
            return bool(self._records.wishes[filters.CHANGING])
        said = next((m for m in self._messages if m.speaker == Speaker.TRAVELLER), None)
        booked = (change.at for change in self.trip.changes if change.new_flight_ids)
        if not (said and said.run_id) or any(at > said.at for at in booked):
            return False
        return any(topics[:1] == ["flight"] for topics in records.topics(said.run_id))

    @cached_property
    def _events(self) -> list[Line]:
        """Every purchase, and how requests ended that have no reply in this conversation."""
        bought = {change.approval_id: change for change in self.trip.changes}
        own = {message.run_id for message in self._messages if message.speaker != Speaker.STAFF}
        events = []
        for approval in self._approvals:
            name = f"request-{approval.pk}"
            if change := bought.get(approval.pk):
                hotel = change.hotel if change.kind == Change.Kind.HOTEL else None
                events.append(Line(name, change.at, "booked", approval=approval, hotel=hotel))
            elif approval.run_id not in own and outcomes.ending(approval) in NOT_BOOKED:
                what = str(approval.evidence["summary"]) if approval.facts else "an unknown offer"
                words = f"{outcomes.words(approval, what).person} Nothing was booked or changed."
                at = approval.decided_at or approval.requested_at
                events.append(Line(f"{name}-ended", at, "event", words))
        return events
