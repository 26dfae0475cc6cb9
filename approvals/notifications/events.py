"""The changes that someone is told of. Each receiver runs inside its change's transaction."""

from collections.abc import Iterable

from django.conf import settings

from agent.models import Run
from approvals.desk.models import Case
from approvals.models import Approval, Outcome
from approvals.notifications import escalation, recipients, sending, transports
from approvals.notifications.models import Delivery, Topic
from rebooking.travel import AGENT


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
        _store(recipients.traveller(run.conversation.subject), Topic.OUTCOME, run=run)


def tell_traveller(case: Case) -> None:
    """Mail them how their trip now stands."""
    _store(recipients.traveller(case.subject), Topic.OUTCOME, case=case)


def _store(targets: Iterable[str], topic: Topic, **about: Approval | Run | Case) -> None:
    stored = Delivery.objects.bulk_create(
        Delivery(route_id=route_id, address=address, topic=topic, **about)
        for route_id, address in map(transports.way_to, targets)
    )
    for route_id in {delivery.route_id for delivery in stored}:
        sending.submit(route_id)
