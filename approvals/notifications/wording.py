"""What a message says. It is written when it is sent, from the rows as they are then."""

from collections.abc import Sequence

from django.template.loader import render_to_string

from approvals.conf import settings
from approvals.models import Approval
from approvals.money import money
from approvals.notifications.models import Delivery, Topic
from approvals.notifications.transports import Message
from rebooking.assistant import receipts
from rebooking.travel import trips

LISTED = 10


def message(deliveries: Sequence[Delivery], longest: int) -> Message:
    """One message for deliveries that share a topic and a recipient, given oldest first.

    It lists as many requests as fit in `longest` characters, and at least one.
    """
    if deliveries[0].topic == Topic.OUTCOME:
        # Each reply ends with all that is booked, so a booking's newest says it all.
        replies = {d.subject: d.run.reply if d.run else _standing(d.subject) for d in deliveries}
        about = f"booking {next(iter(replies))}" if len(replies) == 1 else "bookings"
        return _written(f"News of your {about}", "outcome", replies=replies.values())

    approvals = [delivery.approval for delivery in deliveries if delivery.approval]
    approvals.sort(key=lambda approval: approval.expires_at or approval.requested_at)
    listed = [(approval, _summary(approval)) for approval in approvals[:LISTED]]
    news = "Still unanswered" if deliveries[0].topic == Topic.ESCALATION else "Needs a decision"
    about = listed[0][1] if len(approvals) == 1 else f"{len(approvals)} requests"
    while True:
        more = len(approvals) - len(listed)
        written = _written(f"{news}: {about}", "requests", listed=listed, more=more)
        if len(listed) == 1 or len(f"{written.title}\r\n{written.body}") <= longest:
            return written
        listed.pop()


def _standing(ref: str) -> str:
    trip = trips.load(ref)
    follow_up = receipts.PERSON if trip.disrupted else ""
    return f"Your new flights have changed. {receipts.status(trip)} {follow_up}".strip()


def _summary(approval: Approval) -> str:
    price = "not priced" if approval.amount is None else money(approval.amount, approval.currency)
    return " ".join(f"{approval.tool} for {approval.subject}, {price}".split())


def _written(title: str, template: str, **context: object) -> Message:
    site = settings.SITE_URL or "http://127.0.0.1:8000"
    body = render_to_string(f"notifications/{template}.txt", {"site": site, **context})
    return Message(title, body.strip())
