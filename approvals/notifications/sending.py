"""Sending what is due. Any number of processes may try: a route's lease lets one through."""

import logging
from datetime import timedelta
from uuid import UUID, uuid4

from django.db import connection
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from approvals.background import dispatch
from approvals.conf import settings
from approvals.models.deliveries import Delivery, Route, Status, Topic
from approvals.notifications import recipients, transports, wording

logger = logging.getLogger(__name__)

MESSAGES_PER_JOB = 50
MERGED = 900
LEASE = timedelta(minutes=2)
FIRST_PAUSE = timedelta(seconds=2)
LONGEST_PAUSE = timedelta(minutes=1)
DEFERRAL = timedelta(minutes=2)
GIVE_UP_AFTER = timedelta(days=1)


def submit(route_id: UUID) -> None:
    dispatch.submit(deliver, route_id, "deliver")


def submit_due() -> None:
    """Hand out retries, merged messages, and whatever another process stored."""
    if settings.MAILERS or settings.NOTIFY or settings.ESCALATE_TO:
        taken = Route.objects.filter(free_at__gt=timezone.now()).values("pk")
        due = _due().exclude(route_id__in=taken)
        dispatch.remind(deliver, list(due.values_list("route_id", flat=True).distinct()), "deliver")


def deliver(route_id: UUID) -> None:
    now, lease = timezone.now(), uuid4()
    route, _ = Route.objects.get_or_create(pk=route_id, defaults={"free_at": now})
    due = _due().filter(route_id=route_id)
    if route.free_at > now or not due.exists():
        return
    free = Route.objects.filter(pk=route_id, free_at__lte=now)
    if not free.update(lease=lease, free_at=now + LEASE):
        return

    held = Route.objects.filter(pk=route_id, lease=lease)
    # Read under the lease: the job before this one may just have written to the same people.
    next_up = due.order_by("topic", "due_at").values_list("topic", "address")
    try:
        with transports.opened(route_id) as send:
            for topic, address in dict.fromkeys(next_up[:MESSAGES_PER_JOB]):
                if dispatch.stopping.is_set() or not held.update(free_at=timezone.now() + LEASE):
                    break
                _send(send, _waiting().filter(route_id=route_id, topic=topic, address=address))
    except transports.Unreachable as error:
        pause = min(FIRST_PAUSE * 2 ** min(route.failures, 10), LONGEST_PAUSE)
        logger.warning("Notifications wait %d s, as %s", pause.total_seconds(), error)
        held.update(lease=None, free_at=timezone.now() + pause, failures=F("failures") + 1)
        _give_up_on_old(_waiting().filter(route_id=route_id), error)
    else:
        held.update(lease=None, free_at=now, failures=0)
        submit(route_id)


def _waiting() -> QuerySet[Delivery]:
    return Delivery.objects.filter(status=Status.WAITING)


def _due() -> QuerySet[Delivery]:
    """The first of a burst goes at once. The rest wait out the window, and go as one."""
    now = timezone.now()
    just_told = Delivery.objects.filter(
        sent_at__gt=now - timedelta(seconds=settings.NOTIFY_MERGE_SECONDS),
        **{name: OuterRef(name) for name in ("route_id", "address", "topic")},
    )
    return _waiting().filter(~Exists(just_told), due_at__lte=now)


def _send(send: transports.Send, waiting: QuerySet[Delivery]) -> None:
    rows = waiting.select_related("approval").order_by("created_at")
    found = list(rows.defer("approval__facts", "approval__evidence")[:MERGED])
    if found and found[0].topic == Topic.OUTCOME:  # Each agent words its own.
        found = [delivery for delivery in found if delivery.agent == found[0].agent]
    _rows([d for d in found if not is_needed(d)]).update(status=Status.NEEDLESS)
    if not (needed := [d for d in found if is_needed(d)]):
        return
    try:
        message = wording.message(needed, transports.longest(needed[0].route_id))
        connection.close()  # The pool gets it back while we wait on the network.
        send(needed[0].address, message)
    except transports.Unreachable as error:
        _rows(needed).update(error=str(error))
        raise
    except transports.Deferred as error:
        _rows(needed).update(error=str(error), due_at=timezone.now() + DEFERRAL)
        _give_up_on_old(_rows(needed), error)
    except transports.Refused as error:
        logger.warning("A notification was not sent, as %s", error)
        _rows(needed).update(error=str(error), status=Status.FAILED)
    else:
        _rows(needed).update(error="", status=Status.SENT, sent_at=timezone.now())


def is_needed(delivery: Delivery) -> bool:
    if delivery.topic == Topic.OUTCOME:
        return delivery.agent in recipients.CORRESPONDENTS
    approval = delivery.approval
    return bool(approval and approval.is_pending and not approval.is_overdue)


def _rows(deliveries: list[Delivery]) -> QuerySet[Delivery]:
    return Delivery.objects.filter(pk__in=[delivery.pk for delivery in deliveries])


def _give_up_on_old(waiting: QuerySet[Delivery], error: Exception) -> None:
    old = waiting.filter(created_at__lt=timezone.now() - GIVE_UP_AFTER)
    old.update(status=Status.FAILED, error=str(error))
