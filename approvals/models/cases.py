from uuid import uuid4

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from approvals.models.gate import Approval


class Why(models.TextChoices):
    ASKED = "asked", "Asked for a person"
    REJECTED = "rejected", "Request rejected"
    EXPIRED = "expired", "Request expired"
    GONE = "gone", "Approved, but no longer available"
    FAILED = "failed", "Run failed"
    UNKNOWN = "unknown", "Result unknown"
    AFTERWARDS = "afterwards", "Review afterwards"
    REPLIED = "replied", "Replied after the case was closed"


WHY_WORDS: dict[str, str] = {why: why.label for why in Why}
"""The words for each reason. A plug-in adds those of its own reasons."""


class Case(models.Model):
    """Follow-up for a person. It has no deadline."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    agent = models.CharField(max_length=100)
    subject = models.CharField(max_length=200, blank=True, db_index=True)
    key = models.CharField(max_length=200, help_text="Its subject, or else its conversation's id.")
    needed_by = models.DateTimeField(null=True, help_text="The soonest is listed first.")
    place = models.CharField(max_length=50, blank=True, help_text="Where help is needed.")
    search_words = models.TextField(blank=True, help_text="They find it, as its subject does.")
    opened_at = models.DateTimeField(default=timezone.now)
    claimed_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    has_chat = models.BooleanField(
        default=False, help_text="The subject's messages go to staff, not to the agent."
    )
    unread_since = models.DateTimeField(null=True, help_text="A reply to staff waits since then.")
    closed_at = models.DateTimeField(null=True, db_index=True)
    closed_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["key", "agent"], condition=Q(closed_at=None), name="one_open_case_per_key"
            )
        ]
        indexes = [
            models.Index(
                fields=["needed_by", "opened_at"], condition=Q(closed_at=None), name="open_cases"
            )
        ]

    def __str__(self) -> str:
        return f"case for {self.key}"

    @property
    def summary(self) -> str:
        return ", ".join(dict.fromkeys(map(str, self.causes.all()))).capitalize()


class Cause(models.Model):
    """One reason why a case is open."""

    case = models.ForeignKey(Case, models.CASCADE, related_name="causes")
    why = models.CharField(max_length=10, help_text="A `Why`, or a plug-in's own reason.")
    queue = models.CharField(max_length=50)
    approval = models.ForeignKey(Approval, models.PROTECT, null=True, related_name="+")
    run_id = models.UUIDField(null=True)
    conversation_id = models.UUIDField(null=True)
    error = models.TextField(blank=True, help_text="Why the run failed.")
    item = models.CharField(max_length=50, blank=True, help_text="A plug-in's record at fault.")
    trouble = models.CharField(max_length=50, blank=True, help_text="Its fault, while that lasts.")
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return WHY_WORDS.get(self.why, self.why)


class Presence(models.Model):
    """Someone has a request open. There is one for each socket, which keeps it fresh."""

    id = models.UUIDField(primary_key=True)
    approval_id = models.UUIDField(db_index=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    seen_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.user_id} on {self.approval_id}"
