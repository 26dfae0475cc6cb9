"""What a message says. It is written when it is sent, from the rows as they are then."""

from collections.abc import Sequence

from django.template.loader import render_to_string

from approvals.conf import settings
from approvals.models import Approval, Delivery
from approvals.models.deliveries import Topic
from approvals.money import money
from approvals.notifications.recipients import CORRESPONDENTS, NOTICES
from approvals.notifications.transports import Message

LISTED = 10


def message(deliveries: Sequence[Delivery], longest: int) -> Message | None:
    """One message for deliveries that share a topic and a recipient, given oldest first.

    It lists as many requests as fit in `longest` characters, and at least one.
    """
    if deliveries[0].topic == Topic.OUTCOME:
        return CORRESPONDENTS[deliveries[0].agent].message(deliveries)
    if deliveries[0].topic == Topic.NOTICE:
        return NOTICES[deliveries[0].agent](deliveries)

    approvals = [delivery.approval for delivery in deliveries if delivery.approval]
    approvals.sort(key=lambda approval: approval.expires_at or approval.requested_at)
    listed = [(approval, _summary(approval)) for approval in approvals[:LISTED]]
    news = "Still unanswered" if deliveries[0].topic == Topic.ESCALATION else "Needs a decision"
    about = listed[0][1] if len(approvals) == 1 else f"{len(approvals)} requests"
    while True:
        more = len(approvals) - len(listed)
        text = written(f"{news}: {about}", "approvals/requests.txt", listed=listed, more=more)
        if len(listed) == 1 or len(f"{text.title}\r\n{text.body}") <= longest:
            return text
        listed.pop()


def _summary(approval: Approval) -> str:
    price = "not priced" if approval.amount is None else money(approval.amount, approval.currency)
    return " ".join(f"{approval.tool} for {approval.subject}, {price}".split())


def written(title: str, template: str, **context: object) -> Message:
    site = settings.SITE_URL or "http://127.0.0.1:8000"
    body = render_to_string(template, {"site": site, **context})
    return Message(title, body.strip())
