"""Starting a plan, and reading how it stands."""

from collections.abc import Collection
from decimal import Decimal
from itertools import batched
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q, QuerySet, Sum
from django.utils import timezone

from approvals import audit, policy
from approvals.actors import STAFF, Actor
from approvals.desk.live import hints
from approvals.errors import Invalid
from approvals.models import Role
from rebooking.storm import signals
from rebooking.storm.models import Line, Plan
from rebooking.travel import AGENT
from rebooking.travel.models import Flight

HOLD_SECONDS = 2 * 3600
LONGEST_HOLD_SECONDS = 7 * 86400
UNPLACED = (Line.State.LEFT_OUT, Line.State.SET_ASIDE)


@transaction.atomic
def start(
    mode: str,
    flight_ids: Collection[str] | None = None,
    *,
    actor: Actor,
    hold_seconds: int = HOLD_SECONDS,
) -> Plan:
    """It is solved in the background. Asking again meanwhile gives the same plan."""
    actor.require(Role.SUPERVISOR)
    actor.require_agent(AGENT)
    assert actor.user_id
    if mode not in Plan.Mode:
        raise Invalid("The mode must be offer or book.")
    if not 0 < hold_seconds <= LONGEST_HOLD_SECONDS:
        raise Invalid("Seats can be held for up to seven days.")
    chosen = None if flight_ids is None else _known(flight_ids)
    for plan in Plan.objects.filter(state=Plan.State.SOLVING, mode=mode, hold_seconds=hold_seconds):
        if plan.flight_ids == chosen:
            return plan
    plan = Plan.objects.create(
        mode=mode,
        flight_ids=chosen,
        hold_seconds=hold_seconds,
        made_by_id=actor.user_id,
        currency=policy.of(AGENT).limit.currency,
    )
    data = {"plan": plan.pk, "mode": mode, "flight_ids": chosen}
    audit.record("plan.started", actor, agent=AGENT, subject=str(plan), data=data)
    hints.changed(str(plan))
    signals.plan_started.send(Plan, plan=plan)
    return plan


def _known(flight_ids: Collection[str]) -> list[str]:
    if not (chosen := sorted(set(flight_ids))):
        raise Invalid("Choose at least one flight, or plan for everyone.")
    for page in batched(chosen, 500):
        known = Flight.objects.filter(pk__in=page).values_list("pk", flat=True)
        if unknown := set(page).difference(known):
            raise Invalid(f"There is no flight {min(unknown)[:64]!r}.")
    return chosen


def visible(actor: Actor) -> QuerySet[Plan]:
    """A plan is read by those who may read its request."""
    actor.require(*STAFF)
    actor.require_agent(AGENT)
    return actor.only_visible(Plan.objects.select_related("approval", "made_by"))


def live() -> QuerySet[Plan]:
    """Those whose planned lines may still be carried out."""
    waits = Q(state=Plan.State.PENDING, approval__expires_at__gt=timezone.now())
    return Plan.objects.filter(waits | Q(state=Plan.State.RUNNING))


class Tally(NamedTuple):
    passengers: dict[str, int]
    """By `Line.State`."""
    spent: Decimal

    @property
    def unplaced(self) -> int:
        return sum(self.passengers[state] for state in UNPLACED)

    @property
    def placed(self) -> int:
        return sum(self.passengers.values()) - self.unplaced


def tally(plan: Plan) -> Tally:
    """As its lines stand now."""
    counts = dict.fromkeys(Line.State.values, 0)
    lines = plan.lines.all() if plan.comparison else plan.lines.none()  # Or some are being stored.
    counts.update(lines.values_list("state").annotate(Sum("passengers")))
    booked = lines.filter(state=Line.State.BOOKED)
    return Tally(counts, booked.aggregate(spent=Sum("approval__charged"))["spent"] or Decimal(0))
