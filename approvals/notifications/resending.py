"""Giving a delivery that was given up another chance, if what it says still holds."""

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals import audit
from approvals.actors import Actor
from approvals.models.deliveries import FOR_SUBJECTS, Delivery, Status, Topic
from approvals.notifications import recipients, sending, webhooks


@transaction.atomic
def send_again(deliveries: QuerySet[Delivery], *, actor: Actor) -> tuple[int, int]:
    """Of those given up: how many now wait to be sent, and how many are no longer needed.

    An event that was sent can go again too, since its receiver may have lost it.
    """
    may_go = Q(status=Status.FAILED) | Q(status=Status.SENT, topic=Topic.EVENT)
    chosen = Delivery.objects.filter(may_go, pk__in=deliveries.values("pk"))
    locked = chosen.select_for_update(of=["self"]).order_by("pk")
    found = list(locked.select_related("approval"))
    for delivery in found:
        if address := _address_now(delivery):
            delivery.status, delivery.address = Status.WAITING, address
            # Events keep their order.
            delivery.due_at = delivery.created_at if delivery.body else timezone.now()
            data = {"delivery": delivery.pk}
            audit.record(
                "delivery.resent", actor, agent=delivery.agent, subject=delivery.subject, data=data
            )
        elif delivery.status == Status.FAILED:
            delivery.status = Status.NEEDLESS
        delivery.save(update_fields=["status", "address", "due_at"])
    waiting = [delivery for delivery in found if delivery.status == Status.WAITING]
    for route_id in {delivery.route_id for delivery in waiting}:
        sending.submit(route_id)
    return len(waiting), len(found) - len(waiting)


def _address_now(delivery: Delivery) -> str | None:
    """Where it should go, if anywhere. A subject's address may have been corrected."""
    if delivery.topic == Topic.EVENT:
        return delivery.address if delivery.route_id in webhooks.receivers() else None
    if not sending.is_needed(delivery):
        return None
    if delivery.topic not in FOR_SUBJECTS:
        return delivery.address
    outcomes = Delivery.objects.filter(
        topic=delivery.topic, agent=delivery.agent, subject=delivery.subject
    )
    if outcomes.filter(created_at__gt=delivery.created_at).exists():
        return None  # Later news has replaced it.
    return next(iter(recipients.of_subject(delivery.agent, delivery.subject)), None)
