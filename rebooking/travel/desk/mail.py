"""What travellers are mailed: the outcome of a run, how their trip stands, what staff wrote."""

from collections.abc import Sequence
from datetime import datetime

from agent.models import Conversation, Run, Speaker
from agent.models import Message as Said
from approvals.models import Approval, Delivery, Outcome
from approvals.notifications import outbox, wording
from approvals.notifications.transports import Message
from rebooking.assistant import receipts
from rebooking.travel import AGENT, trips
from rebooking.travel.models import Booking


def tell_outcome(run: Run) -> None:
    # Talk has no outcome, and whoever withdrew a request knows what became of it.
    asked = Approval.objects.filter(run_id=run.pk)
    if run.error or asked.exclude(outcome__in=[Outcome.WITHDRAWN, Outcome.MODIFIED]).exists():
        outbox.tell_subject(AGENT, run.conversation.subject, run.pk)


def addresses(subject: str) -> set[str]:
    return set(Booking.objects.filter(pk=subject).exclude(email="").values_list("email", flat=True))


def message(deliveries: Sequence[Delivery]) -> Message:
    # Each reply ends with all that is booked, so a booking's newest says it all.
    refs = {delivery.subject for delivery in deliveries}
    written = _written_by_staff(refs, [delivery.created_at for delivery in deliveries])
    newest = {one.subject: one.run_id for one in deliveries if one.created_at not in written}
    runs = Run.objects.in_bulk([pk for pk in newest.values() if pk])
    replies = [runs[pk].reply if pk in runs else _standing(ref) for ref, pk in newest.items()]
    replies += [f"Airline staff have written to you:\n\n{text}" for text in written.values()]
    about = f"booking {min(refs)}" if len(refs) == 1 else "bookings"
    return wording.written(f"News of your {about}", "notifications/outcome.txt", replies=replies)


def _written_by_staff(refs: set[str], moments: list[datetime]) -> dict[datetime, str]:
    chats = Conversation.objects.filter(agent=AGENT, subject__in=refs)
    written = Said.objects.filter(conversation__in=chats, speaker=Speaker.STAFF, at__in=moments)
    return dict(written.order_by("pk").values_list("at", "text"))


def _standing(ref: str) -> str:
    trip = trips.load(ref)
    is_stranded_again = trip.disrupted and trip.disrupted.was_rebooked
    lead = "Your new flights have changed." if is_stranded_again else "Here is how things stand."
    follow_up = receipts.PERSON if is_stranded_again or trip.failures else ""
    return f"{lead} {receipts.status(trip)} {follow_up}".strip()
