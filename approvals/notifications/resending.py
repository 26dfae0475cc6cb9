"""Giving a delivery that was given up another chance, if what it says still holds."""

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals import audit
from approvals.actors import Actor
from approvals.notifications import recipients, sending
from approvals.notifications.models import Delivery, Status, Topic


@transaction.atomic
def send_again(deliveries: QuerySet[Delivery], *, actor: Actor) -> tuple[int, int]:
    """Of those given up: how many now wait to be sent, and how many are no longer needed."""
    failed = Delivery.objects.filter(pk__in=deliveries.values("pk"), status=Status.FAILED)
    locked = failed.select_for_update(of=["self"]).order_by("pk")
    found = list(locked.select_related("approval", "run__conversation", "case"))
    for delivery in found:
        if address := _address_now(delivery):
            delivery.status, delivery.address = Status.WAITING, address
            delivery.due_at = timezone.now()
            data = {"delivery": delivery.pk}
            audit.record("delivery.resent", actor, subject=delivery.subject, data=data)
        else:
            delivery.status = Status.NEEDLESS
        delivery.save(update_fields=["status", "address", "due_at"])
    waiting = [delivery for delivery in found if delivery.status == Status.WAITING]
    for route_id in {delivery.route_id for delivery in waiting}:
        sending.submit(route_id)
    return len(waiting), len(found) - len(waiting)


def _address_now(delivery: Delivery) -> str | None:
    """Where it should go, if anywhere. A traveller's address may have been corrected."""
    if not sending.is_needed(delivery):
        return None
    if delivery.topic != Topic.OUTCOME:
        return delivery.address
    ref = delivery.subject
    later = Delivery.objects.filter(created_at__gt=delivery.created_at)
    if later.filter(Q(run__conversation__subject=ref) | Q(case__subject=ref)).exists():
        return None  # Old news could tell them of a flight that they are no longer on.
    return next(iter(recipients.traveller(ref)), None)
