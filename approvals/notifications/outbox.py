"""Storing what someone must be told, inside the transaction of the change that it tells of."""

from collections.abc import Iterable, Mapping
from uuid import UUID

from approvals.models import Approval, Delivery
from approvals.models.deliveries import Topic
from approvals.notifications import recipients, sending, transports


def tell_reviewers(approval: Approval) -> None:
    targets = recipients.of_queue(approval.queue)
    _store(targets, Topic.REQUEST, approval.agent, approval.subject, approval=approval)


def tell_supervisors(approval: Approval) -> None:
    targets = recipients.supervisors()
    _store(targets, Topic.ESCALATION, approval.agent, approval.subject, approval=approval)


def tell_subject(agent: str, subject: str, run_id: UUID | None = None) -> None:
    """Mail them a run's outcome, or else how things stand. The agent's `Correspondent` words it."""
    _store(recipients.of_subject(agent, subject), Topic.OUTCOME, agent, subject, run_id=run_id)


def tell_many(agent: str, addresses: Mapping[str, str]) -> None:
    """Mail a notice to each subject, at its address. The agent's entry in `NOTICES` words it."""
    notice = {"route_id": transports.MAIL, "topic": Topic.NOTICE, "agent": agent}
    notices = [Delivery(subject=one, address=to, **notice) for one, to in addresses.items()]
    if Delivery.objects.bulk_create(notices, batch_size=500):
        sending.submit(transports.MAIL)


def _store(targets: Iterable[str], topic: Topic, agent: str, subject: str, **about: object) -> None:
    about |= {"topic": topic, "agent": agent, "subject": subject}
    stored = Delivery.objects.bulk_create(
        Delivery(route_id=route_id, address=address, **about)
        for route_id, address in map(transports.way_to, targets)
    )
    for route_id in {delivery.route_id for delivery in stored}:
        sending.submit(route_id)
