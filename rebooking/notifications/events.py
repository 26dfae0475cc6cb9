"""The changes that someone is told of. Each receiver runs inside its change's transaction."""

from collections.abc import Iterable

from django.conf import settings

from agent.models import Run
from approvals.models import Approval, Outcome
from rebooking.notifications import escalation, recipients, sending, transports
from rebooking.notifications.models import Delivery, Topic
from rebooking.travel import AGENT
from rebooking.travel.models import Booking


def on_approval_changed(approval: Approval, action: str, **_: object) -> None:
    if action == "approval.requested":
        _store(recipients.of_queue(approval.queue), Topic.REQUEST, approval=approval)
    elif action == escalation.ACTION:
        _store(recipients.supervisors(), Topic.ESCALATION, approval=approval)


def on_run_changed(run: Run, **_: object) -> None:
    if not (settings.MAILERS and run.reply and run.conversation.agent == AGENT):
        return
    # Talk has no outcome, and whoever withdrew a request knows what became of it.
    asked = Approval.objects.filter(run_id=run.pk)
    if run.error or asked.exclude(outcome__in=[Outcome.WITHDRAWN, Outcome.MODIFIED]).exists():
        booking = Booking.objects.filter(pk=run.conversation.subject).exclude(email="")
        _store(booking.values_list("email", flat=True), Topic.OUTCOME, run=run)


def _store(targets: Iterable[str], topic: Topic, **about: Approval | Run) -> None:
    stored = Delivery.objects.bulk_create(
        Delivery(route_id=route_id, address=address, topic=topic, **about)
        for route_id, address in map(transports.way_to, targets)
    )
    for route_id in {delivery.route_id for delivery in stored}:
        sending.submit(route_id)
