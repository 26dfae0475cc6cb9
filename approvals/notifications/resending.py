"""Giving a delivery that was given up another chance, if what it says still holds."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from approvals import audit
from approvals.actors import Actor
from approvals.models.deliveries import Delivery, Status, Topic
from approvals.notifications import recipients, sending


@transaction.atomic
def send_again(deliveries: QuerySet[Delivery], *, actor: Actor) -> tuple[int, int]:
    """Of those given up: how many now wait to be sent, and how many are no longer needed."""
    failed = Delivery.objects.filter(pk__in=deliveries.values("pk"), status=Status.FAILED)
    locked = failed.select_for_update(of=["self"]).order_by("pk")
    found = list(locked.select_related("approval"))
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
    """Where it should go, if anywhere. A subject's address may have been corrected."""
    if not sending.is_needed(delivery):
        return None
    if delivery.topic != Topic.OUTCOME:
        return delivery.address
    outcomes = Delivery.objects.filter(
        topic=Topic.OUTCOME, agent=delivery.agent, subject=delivery.subject
    )
    if outcomes.filter(created_at__gt=delivery.created_at).exists():
        return None  # Later news has replaced it.
    return next(iter(recipients.of_subject(delivery.agent, delivery.subject)), None)
