"""Recovery plans, their lines, and the waiting list."""

from uuid import uuid4

from django.conf import settings
from django.db import models
from django.utils import timezone

from approvals.models import Approval
from approvals.money import DIGITS, PLACES
from rebooking.storm.figures import Figures
from rebooking.travel.models import Booking


class Plan(models.Model):
    class Mode(models.TextChoices):
        OFFER = "offer"
        BOOK = "book"

    class State(models.TextChoices):
        SOLVING = "solving"
        PENDING = "pending"
        RUNNING = "running"
        DONE = "done"
        REJECTED = "rejected"
        EXPIRED = "expired"
        FAILED = "failed"

    id = models.UUIDField(primary_key=True, default=uuid4)
    mode = models.CharField(max_length=10, choices=Mode)
    flight_ids = models.JSONField(null=True, help_text="With none, everyone who is stranded.")
    hold_seconds = models.PositiveIntegerField(help_text="How long an offer keeps its seats.")
    made_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    made_at = models.DateTimeField(default=timezone.now)

    state = models.CharField(max_length=10, choices=State, default=State.SOLVING, db_index=True)
    progress = models.FloatField(default=0, help_text="From 0 to 1, of solving and then running.")
    lease = models.UUIDField(null=True, help_text="Names the job that is working on it.")
    leased_until = models.DateTimeField(default=timezone.now)
    attempts = models.PositiveSmallIntegerField(default=0, help_text="At solving it.")
    settled = models.PositiveIntegerField(
        default=0, help_text="Its lines that have had their turn."
    )

    approval = models.OneToOneField(
        Approval, models.PROTECT, null=True, related_name="+", help_text="None if it seats nobody."
    )
    amount = models.DecimalField(max_digits=DIGITS, decimal_places=PLACES, null=True)
    currency = models.CharField(max_length=3)
    gap = models.FloatField(
        null=True, help_text="How far it is from the solver's bound: 0.01 is 1%."
    )
    comparison = models.JSONField(default=dict, help_text="Read it as `figures` and `first_come`.")

    def __str__(self) -> str:
        """Also the subject of its request. References are in capitals, so this is never one."""
        return f"plan {self.pk.hex[:8]}"

    @property
    def current_state(self) -> str:
        """The sweeper may not have seen yet that its deadline has passed."""
        is_overdue = self.state == self.State.PENDING and self.approval and self.approval.is_overdue
        return self.State.EXPIRED if is_overdue else self.state

    @property
    def figures(self) -> Figures | None:
        """As it was planned. None until it is solved."""
        return Figures(**self.comparison["plan"]) if self.comparison else None

    @property
    def first_come(self) -> Figures | None:
        """If the same people had each taken the earliest arrival that was left."""
        return Figures(**self.comparison["first_come"]) if self.comparison else None


class Line(models.Model):
    """What a plan, or the waiting list, has for one booking. Its id is its call's at the gate."""

    class State(models.TextChoices):
        PLANNED = "planned"
        OFFERED = "offered"
        ACCEPTED = "accepted"
        BOOKED = "booked"
        SET_ASIDE = "set_aside"
        LEFT_OUT = "left_out"

    class Why(models.TextChoices):
        """Why it was left out of the plan, or set aside afterwards."""

        NO_FLIGHT = "no_flight", "No flight fits this journey"
        NO_SEATS = "no_seats", "Too few seats are left"
        CURRENCY = "currency", "Its flights are priced in another currency"
        DENIED = "denied", "The policy denies its flights"
        KEEPS_FLIGHT = "keeps_flight", "No free seat arrives before their delayed flight"
        OTHER_PLAN = "other_plan", "Another plan has a seat for them"
        OWN_CHOICE = "own_choice", "They have another flight, request or offer"
        REJECTED = "rejected", "A reviewer rejected a request for this booking"
        SEAT_GONE = "seat_gone", "The seat had gone"
        CHANGED = "changed", "The price, the times or the booking changed"
        FAILED = "failed", "It could not be carried out, and the log says why"
        DECLINED = "declined", "They turned the offer down"
        UNANSWERED = "unanswered", "The offer was not answered in time"

    id = models.UUIDField(primary_key=True, default=uuid4)
    plan = models.ForeignKey(Plan, models.CASCADE, null=True, related_name="lines", db_index=False)
    position = models.PositiveIntegerField(
        default=0, help_text="In its plan: higher priority first."
    )
    booking = models.ForeignKey(Booking, models.CASCADE, related_name="plan_lines")
    passengers = models.PositiveSmallIntegerField()
    state = models.CharField(max_length=10, choices=State)
    why = models.CharField(max_length=20, choices=Why, blank=True)

    offer_id = models.CharField(max_length=200, blank=True)
    new_flight_ids = models.JSONField(default=list, help_text="Those that it needs seats on.")
    summary = models.TextField(blank=True, help_text="The offer, in words.")
    amount = models.DecimalField(max_digits=DIGITS, decimal_places=PLACES, null=True)
    terms = models.CharField(
        max_length=64, blank=True, help_text="Of its quote, without the price."
    )
    delay_minutes = models.PositiveIntegerField(null=True)
    changes_airport = models.BooleanField(default=False)
    approval = models.ForeignKey(
        Approval, models.PROTECT, null=True, related_name="+", db_index=False
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["plan", "booking"], name="one_line_per_booking")
        ]
        indexes = [
            models.Index(fields=["plan", "position"], name="lines_in_order"),
            models.Index(fields=["state", "plan"], name="lines_by_state"),
        ]

    def __str__(self) -> str:
        return f"{self.offer_id or 'nothing'} for {self.booking_id}"

    @property
    def has_lost_its_hold(self) -> bool:
        return self.approval_id is not None and self.why == self.Why.SEAT_GONE


class Waiting(models.Model):
    """A booking on the waiting list. It leaves when it is offered a seat, or needs none."""

    booking = models.OneToOneField(Booking, models.CASCADE, related_name="waiting")
    since = models.DateTimeField(default=timezone.now)
    hold_seconds = models.PositiveIntegerField()

    def __str__(self) -> str:
        return self.booking_id
