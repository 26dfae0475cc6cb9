"""A booking whose reference has passed on moves to another key, with all of its history.

Everything is read by reference, so no page, limit or export can then take it for the new one's.
"""

from collections.abc import Collection
from itertools import batched
from typing import Any

from django.contrib.sessions.models import Session
from django.db.models import Count, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from agent.models import Conversation
from approvals import audit, lifecycle
from approvals.actors import Actor
from approvals.models import Approval, AuditDetail, Budget, Case, Delivery, Outcome, Use
from approvals.models.deliveries import FOR_SUBJECTS, Status
from approvals.models.gate import ALLOWED
from rebooking.travel import AGENT, names
from rebooking.travel.models import Booking

BATCH = 500


def lock_budgets(refs: Collection[str]) -> None:
    """Budgets are locked before bookings."""
    for batch in batched(sorted(refs), BATCH):
        budgets = Budget.objects.filter(agent=AGENT, subject__in=batch)
        list(budgets.select_for_update().order_by("pk").values_list("pk"))


def retire(refs: Collection[str], actor: Actor) -> None:
    """Leaves each reference with a booking that has no legs, for the staged row to overwrite."""
    for batch in batched(sorted(refs), BATCH):
        _withdraw_requests(batch, actor)
        _drop_unsent_mail(batch)
        for old in _move(batch):
            audit.record("booking.retired", actor, agent=AGENT, subject=old.ref)
    if refs:
        _sign_out(refs)


def _withdraw_requests(refs: Collection[str], actor: Actor) -> None:
    """They name the booking by its reference, and so would buy for the new traveller."""
    unused = Q(outcome=Outcome.PENDING) | Q(outcome__in=ALLOWED, use=Use.UNUSED)
    requests = Approval.objects.filter(unused, agent=AGENT, subject__in=refs)
    for pk in requests.values_list("pk", flat=True):
        approval = lifecycle.lock(pk)
        if approval.is_pending or approval.is_usable:
            lifecycle.withdraw(approval, "The reference has passed to another booking.", actor)


def _drop_unsent_mail(refs: Collection[str]) -> None:
    """It would lead its reader to a reference that is no longer theirs."""
    mail = Delivery.objects.filter(agent=AGENT, subject__in=refs, topic__in=FOR_SUBJECTS)
    mail.filter(status__in=(Status.WAITING, Status.FAILED)).update(status=Status.NEEDLESS)


def _move(refs: Collection[str]) -> list[Booking]:
    now = timezone.now()
    retired = Booking.objects.filter(former_ref__in=refs, retired_at__isnull=False)
    earlier = dict(retired.values_list("former_ref").annotate(Count("pk")))
    bookings = list(Booking.objects.filter(pk__in=refs))
    for booking in bookings:
        booking.former_ref, booking.retired_at = booking.ref, now
        booking.ref = names.retired_key(booking.ref, earlier.get(booking.ref, 0) + 1)
    Booking.objects.bulk_create(bookings)
    for rows, column in _history():
        its_own = Booking.objects.filter(former_ref=OuterRef(column), retired_at__isnull=False)
        key = Subquery(its_own.filter(retired_at=now).values("pk"))
        rows.filter(**{f"{column}__in": refs}).update(**{column: key})
    afresh = {"unseated": 0, "fare": None, "currency": "", "refunded_at": None}
    Booking.objects.filter(pk__in=refs).update(since=now, **afresh)
    return bookings


def _history() -> list[tuple[QuerySet[Any], str]]:
    """Every column that names a booking, but for the audit log's, which are signed."""
    links = Booking._meta.related_objects
    return [
        (Budget.objects.filter(agent=AGENT), "subject"),
        (Approval.objects.filter(agent=AGENT), "subject"),
        *((link.field.model._default_manager.all(), link.field.name) for link in links),
        (Conversation.objects.filter(agent=AGENT), "subject"),
        (Case.objects.filter(agent=AGENT), "subject"),
        (Case.objects.filter(agent=AGENT), "key"),
        (Delivery.objects.filter(agent=AGENT), "subject"),
        (AuditDetail.objects.filter(agent__in=(AGENT, "")), "subject"),
    ]


def _sign_out(refs: Collection[str]) -> None:
    live = Session.objects.filter(expire_date__gt=timezone.now())
    theirs = [row.pk for row in live.iterator() if row.get_decoded().get("ref") in refs]
    for batch in batched(theirs, BATCH):
        Session.objects.filter(pk__in=batch).delete()
