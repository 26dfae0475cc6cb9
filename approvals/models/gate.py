from datetime import UTC, datetime
from uuid import uuid4

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from approvals import policy
from approvals.money import DIGITS, PLACES
from approvals.policy import Policy
from approvals.quotes import Quote


class Kind(models.TextChoices):
    """The checkpoint that an approval is at."""

    CONSENT = "consent"
    REVIEW = "review"
    QUESTION = "question"
    PLAN = "plan"


class Outcome(models.TextChoices):
    PENDING = "pending"
    AUTO = "auto"
    APPROVED = "approved"
    REJECTED = "rejected"
    EXPIRED = "expired"
    MODIFIED = "modified"
    WITHDRAWN = "withdrawn"


class Use(models.TextChoices):
    """What became of the call that an approval allowed."""

    UNUSED = "unused"
    STARTED = "started"
    DONE = "done"
    FAILED = "failed"
    UNKNOWN = "unknown"


class Closed(models.TextChoices):
    """Why a request was withdrawn, or why its allowance bought nothing."""

    TAKEN_BACK = "taken_back", "Whoever asked for it took it back."
    SET_ASIDE = "set_aside", "They wrote something else instead of confirming."
    OVERTAKEN = "overtaken", "Another request for the same thing was carried out first."
    REQUOTED = "requoted", "The price or the facts changed after it was allowed."
    REVOKED = "revoked", "It was allowed, and a rejection came before it was carried out."
    OTHER_SUBJECT = "other_subject", "The call no longer concerns the same subject."
    DENIED = "denied", "The policy denies this call, and nobody can approve it."
    TOO_LATE = "too_late", "It is too late for this offer."
    UNAVAILABLE = "unavailable", "The offer can no longer be had."
    UNCLAIMED = "unclaimed", "It was not claimed in time."
    TOOL_FAILED = "tool_failed", "The call failed."
    RUN_FAILED = "run_failed", "The run failed."
    FOUND_UNDONE = "found_undone", "A reviewer found that it was not carried out."


ALLOWED = (Outcome.AUTO, Outcome.APPROVED)
ADVICE = (Kind.QUESTION, Kind.PLAN)
"""The kinds that only ask what a reviewer thinks. No answer to one permits a call."""

BATCH, PART = "batch", "part"
"""The rules of a request that stands for many calls, and of each of those. See batches.py."""

EVER = datetime(1970, 1, 1, tzinfo=UTC)


class Budget(models.Model):
    """One for each subject. Its row lock puts all changes to the subject's approvals in order."""

    agent = models.CharField(max_length=100)
    subject = models.CharField(max_length=200)
    frozen = models.BooleanField(default=False, help_text="A rejection stands.")
    calls = models.PositiveIntegerField(default=0, help_text="The first has no history to read.")
    # See spending.py.
    spent = models.DecimalField(max_digits=DIGITS, decimal_places=PLACES, default=0)
    counted_from = models.DateTimeField(default=EVER)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["agent", "subject"], name="one_budget_per_subject")
        ]

    def __str__(self) -> str:
        return self.subject

    @property
    def has_history(self) -> bool:
        return self.calls > 1


class AgentTotal(models.Model):
    """One for each agent whose policy has a `total`. See totals.py."""

    agent = models.CharField(max_length=100, primary_key=True)
    spent = models.DecimalField(max_digits=DIGITS, decimal_places=PLACES)
    counted_from = models.DateTimeField()
    policy_version = models.CharField(max_length=12, help_text="The one that it was added up for.")

    def __str__(self) -> str:
        return self.agent


class PolicyChange(models.Model):
    """A policy came into force. See policy_history.py."""

    agent = models.CharField(max_length=100)
    number = models.PositiveIntegerField()
    version = models.CharField(max_length=12)
    keys = models.JSONField()
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "number"], name="recorded_once")]

    def __str__(self) -> str:
        return f"policy {self.version} of {self.agent}"


class Control(models.Model):
    """A supervisor's pause, or their timed change to the limit, the deadline and the cap."""

    pauses = models.BooleanField(default=False)
    agent = models.CharField(
        max_length=100,
        blank=True,
        help_text="Whose limit or deadline it sets. Empty means the packaged agent's.",
    )
    limit = models.DecimalField(max_digits=DIGITS, decimal_places=PLACES, null=True)
    deadline_seconds = models.FloatField(null=True)
    cap = models.DecimalField(max_digits=DIGITS, decimal_places=PLACES, null=True)
    reserved = models.DecimalField(max_digits=DIGITS, decimal_places=PLACES, default=0)
    set_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    starts_at = models.DateTimeField(default=timezone.now)
    ends_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return "pause" if self.pauses else "override"

    @property
    def rules(self) -> Policy:
        """The one whose limit or deadline it changes."""
        return policy.of(self.agent) if self.agent else policy.current()

    def names(self, agent: str) -> bool:
        return agent == self.agent if self.agent else policy.follows_policy_file(agent)


class Approval(models.Model):
    """Permission for one call. Once `auto` or `approved` it is that call's allowance."""

    id = models.UUIDField(primary_key=True, default=uuid4)

    # The call. An edit or a changed quote makes its next revision.
    budget = models.ForeignKey(Budget, models.PROTECT, related_name="approvals", db_index=False)
    agent = models.CharField(max_length=100)
    tool = models.CharField(max_length=200)
    arguments = models.JSONField()
    call_id = models.UUIDField()
    revision = models.PositiveSmallIntegerField(default=0)
    previous = models.ForeignKey(
        "self", models.PROTECT, null=True, related_name="successors", db_index=False
    )
    run_id = models.UUIDField(null=True, db_index=True)
    requested_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", db_index=False
    )
    on_behalf_of = models.CharField(max_length=200, blank=True, db_default="", default="")
    requested_at = models.DateTimeField(default=timezone.now)

    # The quote.
    subject = models.CharField(max_length=200)
    amount = models.DecimalField(max_digits=DIGITS, decimal_places=PLACES, null=True)
    currency = models.CharField(max_length=3)
    facts = models.JSONField()
    evidence = models.JSONField()
    replaces = models.JSONField()
    latest = models.DateTimeField(null=True)
    offer_id = models.CharField(max_length=200, blank=True)
    concern = models.TextField(blank=True)

    # The verdict, stored once and never worked out again.
    policy_version = models.CharField(max_length=12, blank=True, db_default="", default="")
    rule = models.CharField(max_length=30)
    reason = models.TextField()
    limit = models.DecimalField(max_digits=DIGITS, decimal_places=PLACES)
    queue = models.CharField(max_length=50)
    needs_two = models.BooleanField(default=False)
    cap = models.ForeignKey(Control, models.PROTECT, null=True, related_name="+", db_index=False)
    # What it takes from its subject's limit.
    counted = models.DecimalField(max_digits=DIGITS, decimal_places=PLACES, default=0)
    # What its agent's total holds for it.
    in_total = models.DecimalField(
        max_digits=DIGITS, decimal_places=PLACES, db_default=0, default=0
    )

    # The wait.
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.REVIEW)
    asks_consent = models.BooleanField(default=False)
    consented = models.BooleanField(default=False)
    waiting_since = models.DateTimeField(null=True)
    expires_at = models.DateTimeField(null=True)
    extensions = models.PositiveSmallIntegerField(default=0)

    # The answer.
    outcome = models.CharField(max_length=10, choices=Outcome, default=Outcome.PENDING)
    first_approved_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", db_index=False
    )
    decided_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", db_index=False
    )
    decided_at = models.DateTimeField(null=True)
    note = models.TextField(blank=True)
    closed_as = models.CharField(
        max_length=20, choices=Closed, blank=True, db_default="", default=""
    )

    # The use.
    use = models.CharField(max_length=10, choices=Use, default=Use.UNUSED)
    started_at = models.DateTimeField(null=True)
    charged = models.DecimalField(max_digits=DIGITS, decimal_places=PLACES, null=True)
    result = models.TextField(blank=True, help_text="The tool's answer, or why there is none.")

    # W3C trace context: where the call was proposed, and its `requested` span.
    origin_trace = models.JSONField(default=dict)
    requested_trace = models.JSONField(default=dict)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["call_id", "revision"], name="one_per_revision"),
            models.CheckConstraint(
                condition=Q(use__in=[Use.UNUSED, Use.FAILED]) | Q(outcome__in=ALLOWED),
                name="only_an_allowance_is_used",
            ),
            models.CheckConstraint(
                condition=~Q(kind__in=ADVICE) | (Q(use=Use.UNUSED) & ~Q(outcome=Outcome.AUTO)),
                name="advice_permits_nothing",
            ),
            models.CheckConstraint(
                condition=~Q(outcome=Outcome.PENDING) | Q(expires_at__isnull=False),
                name="every_wait_has_a_deadline",
            ),
        ]
        indexes = [
            # With the last two, a queue is counted from the index alone.
            models.Index(
                fields=["outcome", "expires_at", "id", "kind", "queue"], name="by_deadline"
            ),
            # With the rest, the insights are worked out from the index alone.
            models.Index(
                fields=[
                    *("decided_at", "outcome", "kind", "queue", "use", "currency", "charged"),
                    *("waiting_since", "decided_by", "first_approved_by"),
                ],
                condition=Q(decided_at__isnull=False),
                name="by_decision",
            ),
            models.Index(fields=["subject"], name="by_subject"),
            models.Index(
                fields=["previous"], condition=Q(previous__isnull=False), name="by_previous"
            ),
            models.Index(fields=["use", "outcome"], name="by_use"),
            models.Index(fields=["budget", "decided_at"], name="by_subject_and_time"),
            models.Index(fields=["budget", "use", "tool"], name="by_subject_and_use"),
            models.Index(
                fields=["agent"], condition=Q(in_total__gt=models.F("counted")), name="given_back"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.tool} for {self.subject} ({self.outcome})"

    @property
    def is_pending(self) -> bool:
        return self.outcome == Outcome.PENDING

    @property
    def was_instant(self) -> bool:
        """It was allowed at once, so it has never waited or held anything."""
        if self.rule == PART:
            return not self.asks_consent
        return self.outcome == Outcome.AUTO and not (self.waiting_since or self.decided_by_id)

    @property
    def is_advice(self) -> bool:
        return self.kind in ADVICE

    @property
    def awaits_first_approval(self) -> bool:
        """Two people must approve it, and neither has."""
        return self.needs_two and self.first_approved_by_id is None

    @property
    def denial(self) -> str:
        """Why nobody may approve it, if a policy that denies it has come into force since."""
        return policy.of(self.agent).denial(self.tool, self.arguments, self.facts)

    @property
    def is_usable(self) -> bool:
        return self.outcome in ALLOWED and self.use == Use.UNUSED and not self.is_advice

    @property
    def is_unspent(self) -> bool:
        """It is allowed, and has no result yet."""
        return self.is_usable or self.use == Use.STARTED

    @property
    def is_overdue(self) -> bool:
        return self.is_pending and self.expires_at is not None and self.expires_at <= timezone.now()

    @property
    def quote(self) -> Quote:
        return Quote(**{name: getattr(self, name) for name in Quote.model_fields})

    @property
    def trace_id(self) -> str:
        return str(self.origin_trace.get("traceparent", ""))[3:35]


class Replacement(models.Model):
    """One name in an approval's `replaces`, kept apart so that its rivals can be looked up."""

    approval = models.ForeignKey(Approval, models.CASCADE, related_name="replacements")
    key = models.CharField(max_length=64)

    class Meta:
        indexes = [models.Index(fields=["key"], name="replacement_by_key")]

    def __str__(self) -> str:
        return self.key
