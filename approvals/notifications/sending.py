"""Sending what is due. Any number of processes may try: a route's lease lets one through."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from uuid import UUID, uuid4

from django.db import connection
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from approvals.background import dispatch
from approvals.conf import settings
from approvals.models.deliveries import FOR_SUBJECTS, Delivery, Route, Status, Topic
from approvals.notifications import recipients, transports, webhooks, wording
from approvals.notifications.config import words

logger = logging.getLogger(__name__)

MESSAGES_PER_JOB = 50
MERGED = 900
LEASE = timedelta(minutes=2)
FIRST_PAUSE = timedelta(seconds=2)
LONGEST_PAUSE = timedelta(minutes=1)
DEFERRAL = timedelta(minutes=2)
GIVE_UP_AFTER = timedelta(days=1)


def routes() -> int:
    """How many there can be. With a thread for each, one that hangs delays no other."""
    return 1 + len(transports.urls()) + len(words(settings.WEBHOOKS))


def submit(route_id: UUID) -> None:
    dispatch.submit(deliver, route_id, "deliver")


def submit_due() -> None:
    """Hand out retries, merged messages, and whatever another process stored."""
    if settings.MAILERS or settings.NOTIFY or settings.ESCALATE_TO or settings.WEBHOOKS:
        taken = Route.objects.filter(free_at__gt=timezone.now()).values("pk")
        due = _due().exclude(route_id__in=taken)
        dispatch.remind(deliver, list(due.values_list("route_id", flat=True).distinct()), "deliver")


def deliver(route_id: UUID) -> None:
    now, lease = timezone.now(), uuid4()
    route, _ = Route.objects.get_or_create(pk=route_id, defaults={"free_at": now})
    if route.free_at > now or not _due().filter(route_id=route_id).exists():
        return
    free = Route.objects.filter(pk=route_id, free_at__lte=now)
    if not free.update(lease=lease, free_at=now + LEASE):
        return

    held = Route.objects.filter(pk=route_id, lease=lease)

    def may_go_on() -> bool:
        return not dispatch.stopping.is_set() and held.update(free_at=timezone.now() + LEASE) > 0

    try:
        if url := webhooks.receivers().get(route_id):
            _post_events(route_id, url, may_go_on)
        else:
            _send_messages(route_id, may_go_on)
    except transports.Unreachable as error:
        pause = min(FIRST_PAUSE * 2 ** min(route.failures, 10), LONGEST_PAUSE)
        logger.warning("Notifications wait %d s, as %s", pause.total_seconds(), error)
        held.update(lease=None, free_at=timezone.now() + pause, failures=F("failures") + 1)
        _give_up_on_old(_waiting().filter(route_id=route_id), error)
    else:
        held.update(lease=None, free_at=now, failures=0)
        submit(route_id)


def _post_events(route_id: UUID, url: str, may_go_on: Callable[[], bool]) -> None:
    """One at a time, oldest first."""
    due = _waiting().filter(route_id=route_id, due_at__lte=timezone.now()).order_by("due_at")
    with webhooks.opened(url) as post:
        for event in due[:MESSAGES_PER_JOB]:
            # Its subject may have been erased while those before it were posted.
            if not (may_go_on() and _rows([event]).exists()):
                break
            with _recorded([event]):
                connection.close()  # The pool gets it back while we wait on the network.
                post(event)


def _send_messages(route_id: UUID, may_go_on: Callable[[], bool]) -> None:
    # Read under the lease: the job before this one may just have written to the same people.
    next_up = _due().filter(route_id=route_id).order_by("topic", "due_at")
    with transports.opened(route_id) as send:
        for topic, address in dict.fromkeys(
            next_up.values_list("topic", "address")[:MESSAGES_PER_JOB]
        ):
            if not may_go_on():
                break
            if topic == Topic.NOTICE and _due().filter(route_id=route_id, topic__lt=topic).exists():
                break  # A crowd's mail never delays anything more urgent.
            _send(send, _waiting().filter(route_id=route_id, topic=topic, address=address))


def _waiting() -> QuerySet[Delivery]:
    return Delivery.objects.filter(status=Status.WAITING)


def _due() -> QuerySet[Delivery]:
    """The first of a burst goes at once. The rest wait out the window, and go as one.

    Events are never merged.
    """
    now = timezone.now()
    just_told = Delivery.objects.filter(
        sent_at__gt=now - timedelta(seconds=settings.NOTIFY_MERGE_SECONDS),
        **{name: OuterRef(name) for name in ("route_id", "address", "topic")},
    )
    return _waiting().filter(Q(topic=Topic.EVENT) | ~Exists(just_told), due_at__lte=now)


def _send(send: transports.Send, waiting: QuerySet[Delivery]) -> None:
    rows = waiting.select_related("approval").order_by("created_at")
    found = list(rows.defer("approval__facts", "approval__evidence")[:MERGED])
    if found and found[0].topic in FOR_SUBJECTS:  # Each agent words its own.
        found = [delivery for delivery in found if delivery.agent == found[0].agent]
    _rows([d for d in found if not is_needed(d)]).update(status=Status.NEEDLESS)
    if not (needed := [d for d in found if is_needed(d)]):
        return
    with _recorded(needed):
        if not (message := wording.message(needed, transports.longest(needed[0].route_id))):
            _rows(needed).update(status=Status.NEEDLESS)
            return
        connection.close()  # The pool gets it back while we wait on the network.
        send(needed[0].address, message)


@contextmanager
def _recorded(needed: list[Delivery]) -> Iterator[None]:
    """Stores how one try at sending these went."""
    try:
        yield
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
        _rows(needed).filter(status=Status.WAITING).update(
            error="", status=Status.SENT, sent_at=timezone.now()
        )


def is_needed(delivery: Delivery) -> bool:
    if delivery.topic == Topic.OUTCOME:
        return delivery.agent in recipients.CORRESPONDENTS
    if delivery.topic == Topic.NOTICE:
        return delivery.agent in recipients.NOTICES
    if delivery.topic == Topic.EVENT:
        return True
    approval = delivery.approval
    return bool(approval and approval.is_pending and not approval.is_overdue)


def _rows(deliveries: list[Delivery]) -> QuerySet[Delivery]:
    return Delivery.objects.filter(pk__in=[delivery.pk for delivery in deliveries])


def _give_up_on_old(waiting: QuerySet[Delivery], error: Exception) -> None:
    old = waiting.filter(created_at__lt=timezone.now() - GIVE_UP_AFTER)
    old.update(status=Status.FAILED, error=str(error))
