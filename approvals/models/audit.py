from uuid import uuid4

from django.conf import settings
from django.db import models
from django.utils import timezone

from approvals.money import DIGITS, PLACES


class AuditEntry(models.Model):
    """One thing that happened. The database refuses to change or delete it."""

    nonce = models.UUIDField(default=uuid4)
    at = models.DateTimeField(default=timezone.now, db_index=True)
    action = models.CharField(max_length=50)
    actor = models.CharField(max_length=120, help_text="The kind of actor, never a person's name.")
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.DO_NOTHING,
        null=True,
        db_constraint=False,
        db_index=False,
        related_name="+",
    )
    approval_id = models.UUIDField(null=True, db_index=True)
    run_id = models.UUIDField(null=True, db_index=True)
    subject = models.CharField(max_length=200, blank=True)
    tool = models.CharField(max_length=200, blank=True)
    outcome = models.CharField(max_length=10, blank=True)
    amount = models.DecimalField(max_digits=DIGITS, decimal_places=PLACES, null=True)
    currency = models.CharField(max_length=3, blank=True)
    # Text and not a JSON column, which would rewrite the very bytes that were signed.
    data = models.TextField(help_text="JSON: the figures, which name nobody.")
    trace_id = models.CharField(max_length=32, blank=True)
    detail_digest = models.CharField(max_length=64, blank=True)
    signature = models.CharField(max_length=64)

    class Meta:
        verbose_name_plural = "audit entries"
        # The columns after `at` let a search with several filters stay inside one index.
        indexes = [
            models.Index(fields=["subject"], name="audit_by_subject"),
            models.Index(fields=["tool", "at", "outcome"], name="audit_by_tool"),
            models.Index(fields=["outcome", "at", "tool"], name="audit_by_outcome"),
            models.Index(
                fields=["user", "at", "outcome", "tool"],
                condition=models.Q(user__isnull=False),
                name="audit_by_user",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.action} {self.subject}".strip()


class AuditDetail(models.Model):
    """The personal part of an entry. It can be erased, but a change to it shows."""

    entry = models.OneToOneField(
        AuditEntry, models.DO_NOTHING, primary_key=True, related_name="detail"
    )
    note = models.TextField(blank=True)
    address = models.CharField(max_length=64, blank=True)
    user_agent = models.TextField(blank=True)
    values = models.TextField(blank=True, help_text="JSON: the call, and what a reviewer saw.")

    # Whose entry it is, when no approval says so. Not signed, because a subject can be renamed.
    agent = models.CharField(max_length=100, blank=True)
    subject = models.CharField(max_length=200, blank=True, db_index=True)

    def __str__(self) -> str:
        return f"detail of entry {self.pk}"


class AuditSeal(models.Model):
    """One link of the chain: a batch of entries, in order, bound to the link before it."""

    number = models.PositiveBigIntegerField(primary_key=True)
    at = models.DateTimeField(default=timezone.now)
    entry_ids = models.JSONField()
    last_id = models.BigIntegerField(help_text="The highest entry id chained so far.")
    gaps = models.JSONField(help_text="Lower ids that may yet commit: first, last, when noticed.")
    digest = models.CharField(max_length=64)

    def __str__(self) -> str:
        return f"{self.number}:{self.digest}"
