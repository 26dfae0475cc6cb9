"""Storing what someone must be told, inside the transaction of the change that it tells of."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from uuid import UUID

from approvals.models import Approval, Delivery
from approvals.models.deliveries import Status, Topic
from approvals.notifications import recipients, sending, transports

TIME_TO_SHOW = timedelta(seconds=5)
"""An open page has shown a new message by then."""


def tell_reviewers(approval: Approval) -> None:
    targets = recipients.of_queue(approval.queue)
    _store(targets, Topic.REQUEST, approval.agent, approval.subject, approval=approval)


def tell_supervisors(approval: Approval) -> None:
    targets = recipients.supervisors()
    _store(targets, Topic.ESCALATION, approval.agent, approval.subject, approval=approval)


def tell_subject(agent: str, subject: str, run_id: UUID | None = None) -> None:
    """Mail them a run's outcome, or else how things stand. The agent's `Correspondent` words it."""
    _store(recipients.of_subject(agent, subject), Topic.OUTCOME, agent, subject, run_id=run_id)


def pass_on(agent: str, subject: str, written_at: datetime) -> None:
    """Mail them what staff wrote at that moment, which the delivery keeps as its `created_at`."""
    when = {"created_at": written_at, "due_at": written_at + TIME_TO_SHOW}
    _store(recipients.of_subject(agent, subject), Topic.OUTCOME, agent, subject, **when)


def drop_passed_on(agent: str, subject: str, written_at: list[datetime]) -> None:
    """Their page has shown them these messages, so no mail is needed."""
    waiting = Delivery.objects.filter(agent=agent, subject=subject, status=Status.WAITING)
    passed_on = waiting.filter(topic=Topic.OUTCOME, created_at__in=written_at)
    if passed_on.exists():  # Most looks at a page must not wait for the write lock.
        passed_on.update(status=Status.NEEDLESS)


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
