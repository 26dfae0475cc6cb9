from django.conf import settings
from django.db import models
from django.utils import timezone

from approvals.policy import DEFAULT_QUEUE


class Role(models.TextChoices):
    CLIENT = "client"
    REVIEWER = "reviewer"
    SUPERVISOR = "supervisor"
    AUDITOR = "auditor"
    FEED = "feed"


def default_queues() -> list[str]:
    return [DEFAULT_QUEUE]


class Member(models.Model):
    """A user's rights at the gate. A user without one has none, even a superuser."""

    user = models.OneToOneField(
        settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="member"
    )
    roles = models.JSONField(default=list, blank=True)
    queues = models.JSONField(default=default_queues, blank=True)
    ceilings = models.JSONField(
        default=dict,
        blank=True,
        help_text="The most that they may approve at once, in each currency. "
        "Empty means no ceiling.",
    )

    def __str__(self) -> str:
        return str(self.user)


class Token(models.Model):
    """An API token, good for one of its user's roles. Only its hash is kept."""

    member = models.ForeignKey(Member, models.CASCADE, related_name="tokens")
    role = models.CharField(max_length=20, choices=Role)
    agents = models.JSONField(
        default=list, blank=True, help_text="The agents that it reaches. Empty means all."
    )
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)
    revoked_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"{self.role} token {self.pk}"
