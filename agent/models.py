from datetime import timedelta
from uuid import UUID, uuid4

from django.conf import settings
from django.db import models
from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals import statements
from approvals.models import Approval, Kind


class State(models.TextChoices):
    RUNNING = "running"
    PENDING_APPROVAL = "pending_approval"
    AWAITING_TRAVELLER = "awaiting_traveller"
    COMPLETED = "completed"
    FAILED = "failed"


class Speaker(models.TextChoices):
    TRAVELLER = "traveller"
    MODEL = "model", "The model's calls and words. Travellers never see them as they are."
    BRIEFING = "briefing", "Reads that the runner made itself"
    PRESET = "preset", "A call that a person chose"
    REPLY = "reply", "What the traveller was told, written from records"
    STAFF = "staff"


class Status(models.TextChoices):
    OPEN = "open"
    OK = "ok"
    ERROR = "error"
    REFUSED = "refused"


class Conversation(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)
    agent = models.CharField(max_length=100)
    subject = models.CharField(max_length=200, blank=True, db_index=True)
    handed_off = models.BooleanField(default=False)
    client = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    on_behalf_of = models.CharField(max_length=200, blank=True, db_default="", default="")
    asks_consent = models.BooleanField(default=False, help_text="No client vouches for consent.")
    wishes = models.JSONField(
        default=dict, db_default={}, help_text="What its user is choosing by, in the agent's terms."
    )
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"conversation {self.pk}"


class Run(models.Model):
    """The work for one message. While parked it is this row and nothing else."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="runs")
    state = models.CharField(max_length=20, choices=State, default=State.RUNNING)
    reply = models.TextField(blank=True)
    error = models.TextField(blank=True)
    topics = models.JSONField(
        default=list, db_default=[], help_text="What its last message was about, likeliest first."
    )
    trace = models.JSONField(default=dict, help_text="W3C context of the request that began it.")
    created_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)
    is_cancelled = models.BooleanField(
        default=False, db_default=False, help_text="Its client ended it."
    )

    due_at = models.DateTimeField(null=True, help_text="There is something for a pass to do.")
    lease = models.UUIDField(null=True, help_text="The one pass that may write.")
    lease_until = models.DateTimeField(null=True)
    passes = models.PositiveIntegerField(default=0)
    lost_leases = models.PositiveSmallIntegerField(default=0)
    worked_seconds = models.FloatField(default=0)
    waits_for_model = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["conversation"], condition=Q(finished_at=None), name="one_unfinished_run"
            )
        ]
        indexes = [
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="due_runs"),
            models.Index(
                fields=["lease_until"], condition=Q(lease_until__isnull=False), name="leased_runs"
            ),
        ]

    def __str__(self) -> str:
        return f"run {self.pk}"

    @property
    def is_queued(self) -> bool:
        """It waits for the model, or has waited a noticeable time for a thread."""
        if self.state != State.RUNNING or self.waits_for_model:
            return self.waits_for_model
        overdue = timezone.now() - timedelta(seconds=1)
        return self.lease is None and self.due_at is not None and self.due_at < overdue


class Message(models.Model):
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="messages")
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="messages")
    speaker = models.CharField(max_length=10, choices=Speaker)
    text = models.TextField(blank=True)
    at = models.DateTimeField(default=timezone.now)
    follows = models.BigIntegerField(
        null=True, help_text="The id of the last traveller's message that its pass had read."
    )
    key = models.CharField(max_length=64, blank=True, help_text="Hash of an idempotency key.")
    from_menu = models.BooleanField(
        default=False, help_text="The model picked its calls from a list, on a second try."
    )
    is_aside = models.BooleanField(
        default=False,
        db_default=False,
        help_text="Said or answered while a request waited. No model reads it.",
    )
    notes = models.JSONField(
        default=dict, db_default={}, help_text="What the agent's rules keep of this turn."
    )
    additions = models.TextField(
        blank=True, default="", db_default="", help_text="JSON that a model's server wants back."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["key"], condition=~Q(key=""), name="sent_once")
        ]
        indexes = [models.Index(fields=["conversation", "id"], name="latest_messages")]

    def __str__(self) -> str:
        return f"{self.speaker} message {self.pk}"


class ToolCall(models.Model):
    """A call and its one result."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    message = models.ForeignKey(Message, models.CASCADE, related_name="calls")
    position = models.PositiveSmallIntegerField()
    tool = models.CharField(max_length=200)
    arguments = models.TextField(help_text="As the model wrote them, which may not be JSON.")
    shown = models.CharField(
        max_length=64, blank=True, help_text="The fingerprint of the quote that its chooser saw."
    )
    at = models.DateTimeField(default=timezone.now)
    status = models.CharField(max_length=10, choices=Status, default=Status.OPEN)
    result = models.TextField(blank=True)
    ruled_out = models.TextField(
        blank=True, help_text="Why the records ruled it out before it got an approval."
    )

    class Meta:
        ordering = ["message_id", "position"]

    def __str__(self) -> str:
        return f"{self.tool} ({self.status})"


@statements.query
def approvals_of(run_id: UUID) -> QuerySet[Approval]:
    return Approval.objects.filter(run_id=run_id).order_by("requested_at", "revision")


def waiting_state(*pending: Approval) -> State:
    if any(approval.kind == Kind.CONSENT for approval in pending):
        return State.AWAITING_TRAVELLER
    return State.PENDING_APPROVAL
