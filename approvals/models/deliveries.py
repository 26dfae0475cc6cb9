from uuid import uuid4

from django.db import models
from django.db.models import Q
from django.utils import timezone

from approvals.models.gate import Approval


class Topic(models.IntegerChoices):
    """The most urgent first."""

    ESCALATION = 1
    REQUEST = 2
    OUTCOME = 3
    NOTICE = 4  # Mailed to many subjects at once.
    EVENT = 5  # For a program, by webhook.


FOR_SUBJECTS = (Topic.OUTCOME, Topic.NOTICE)


class Status(models.TextChoices):
    WAITING = "waiting"
    SENT = "sent"
    NEEDLESS = "needless", "No longer needed"
    FAILED = "failed", "Given up"


class Delivery(models.Model):
    """One thing to tell one recipient. Several may go out as one message."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    route_id = models.UUIDField()
    address = models.CharField(max_length=320, help_text="An email address, or how a URL begins.")
    topic = models.PositiveSmallIntegerField(choices=Topic)
    agent = models.CharField(max_length=100)
    subject = models.CharField(max_length=200, db_index=True)
    approval = models.ForeignKey(Approval, models.CASCADE, null=True, related_name="+")
    run_id = models.UUIDField(null=True, help_text="The run whose outcome it tells, if any.")
    body = models.TextField(blank=True, db_default="", help_text="An event, as it is posted.")
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    due_at = models.DateTimeField(default=timezone.now)
    status = models.CharField(max_length=10, choices=Status, default=Status.WAITING)
    sent_at = models.DateTimeField(null=True)
    error = models.CharField("last error", max_length=200, blank=True)

    class Meta:
        verbose_name_plural = "deliveries"
        indexes = [
            models.Index(
                fields=["route_id", "topic", "address"],
                condition=Q(status=Status.WAITING),
                name="deliveries_waiting",
            ),
            models.Index(
                fields=["route_id", "due_at"],
                condition=Q(status=Status.WAITING),
                name="deliveries_in_turn",
            ),
            models.Index(fields=["address", "sent_at"], name="deliveries_sent"),
        ]

    def __str__(self) -> str:
        return f"delivery {self.pk}"


class Route(models.Model):
    """The mail server, or one URL. One job at a time uses it, so a dead one holds one thread."""

    id = models.UUIDField(primary_key=True)
    free_at = models.DateTimeField(help_text="When a job's lease, or a pause after failure, ends.")
    lease = models.UUIDField(null=True)
    failures = models.PositiveIntegerField(default=0, help_text="In a row.")

    def __str__(self) -> str:
        return f"route {self.pk}"
