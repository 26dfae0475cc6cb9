"""How far each traveller of a disrupted flight has got. The board and its report count these."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from django.db.models import Q, TextChoices, TextField
from django.db.models.functions import Cast
from django.utils import timezone

from agent.models import Conversation
from approvals.actors import Actor
from approvals.models import Case, Kind, Outcome
from rebooking.storm import plans, stranded
from rebooking.storm.board import notices, troubles
from rebooking.storm.board.troubles import Trouble
from rebooking.storm.models import Line, Waiting
from rebooking.travel import AGENT, changes, trips
from rebooking.travel.models import Change, Flight, SeatClaim

SEATLESS = (Line.Why.NO_FLIGHT, Line.Why.NO_SEATS)

type Charge = tuple[Decimal | None, str]


class Stage(TextChoices):
    UNTOUCHED = "untouched"
    TOLD = "told"
    OFFERED = "offered"
    WAITING_FOR_REVIEW = "waiting_for_review", "Waiting for review"
    REBOOKED = "rebooked"
    REFUNDED = "refunded"
    WITHOUT_SEAT = "without_seat", "Without a seat"


CLEARED = (Stage.REBOOKED, Stage.REFUNDED)


@dataclass(slots=True)
class Standing:
    """One booking and one flight that let it down. Stranded twice, a booking has two."""

    ref: str
    passengers: int
    flight: Flight
    stage: Stage
    charges: list[Charge] = field(default_factory=list)


class Purchase(NamedTuple):
    kind: str
    passengers: int
    old_flight_ids: str
    new_flight_ids: str
    """Both as JSON, which is then parsed once for each flight and not for each booking."""
    ticketing: str
    charge: Charge | None
    """None if the reader may not see it."""


def read(actor: Actor, since: datetime | None = None) -> list[Standing]:
    """Requests and charges count only if the actor may read them."""
    actor.require_agent(AGENT)
    since = since or troubles.lately()
    stuck = {one.ref: one for one in troubles.everyone(since)}
    bought, progress = _purchases(actor, since), Progress(actor, since)
    old = {one.old_flight_ids for own in bought.values() for one in own}
    flights = Flight.objects.in_bulk({pk for text in old for pk in json.loads(text)})
    late = set(stranded.troubled_legs(since).values_list("booking", flat=True) if bought else ())

    @cache
    def at_fault(old_flight_ids: str) -> Flight:
        return troubles.at_fault([flights[pk] for pk in json.loads(old_flight_ids)])

    found: list[Standing] = []
    for ref in stuck.keys() | bought.keys():
        own: list[Standing] = []
        charges: list[Charge] = []  # A hotel belongs with the next new flight, or else the last.
        booked = "[]"
        for purchase in bought.get(ref, ()):
            charges += [purchase.charge] if purchase.charge else []
            if purchase.old_flight_ids == "[]":
                continue
            flight = at_fault(purchase.old_flight_ids)
            is_swap = own and flight.pk in json.loads(booked) and not _is_disrupted(flight)
            if not is_swap and (ref in late or not troubles.is_on_time(flight)):
                own.append(Standing(ref, purchase.passengers, flight, Stage.REBOOKED))
            if own:
                own[-1].stage = _after(purchase)
                own[-1].charges += charges
            charges, booked = [], purchase.new_flight_ids
        if trouble := stuck.get(ref):
            own.append(Standing(ref, trouble.passengers, trouble.flight, progress.of(trouble)))
        if own:
            own[-1].charges += charges
        found += (one for one in own if one.flight.departs >= since)
    return found


def _is_disrupted(flight: Flight) -> bool:
    return trips.is_cancelled(flight) or trips.is_badly_delayed(flight)


def _after(purchase: Purchase) -> Stage:
    if purchase.ticketing == Change.Ticketing.FAILED:
        return Stage.WITHOUT_SEAT
    return Stage.REFUNDED if purchase.kind == Change.Kind.REFUND else Stage.REBOOKED


def _purchases(actor: Actor, since: datetime) -> dict[str, list[Purchase]]:
    """For each booking that is on a troubled flight or has left a recent one, oldest first."""
    given_back = SeatClaim.objects.filter(seats__lt=0, flight__arrives__gte=since)
    moved = Change.objects.filter(approval_id__in=given_back.values("approval_id"))
    refs = moved.order_by().values("booking").union(stranded.troubled_legs(since).values("booking"))
    rows = Change.objects.filter(booking__in=refs)
    unreadable = rows.exclude(pk__in=changes.readable(actor).values("pk"))
    hidden = set(unreadable.values_list("pk", flat=True))
    ids = (Cast(name, TextField()) for name in ("old_flight_ids", "new_flight_ids"))
    found = defaultdict(list)
    for pk, ref, amount, currency, kind, passengers, ticketing, old, new in rows.values_list(
        "pk", "booking", "amount", "currency", "kind", "passengers", "ticketing", *ids
    ):
        charge = None if pk in hidden else (amount, currency)
        found[ref].append(Purchase(kind, passengers, old, new, ticketing, charge))
    return found


class Progress:
    """What has been done so far for those who are still stranded."""

    def __init__(self, actor: Actor, since: datetime) -> None:
        self.stages = dict(self._in_rising_order(actor, since))
        self.mailed = notices.Mailed(since)

    def of(self, trouble: Trouble) -> Stage:
        was_mailed = trouble in self.mailed
        return self.stages.get(trouble.ref, Stage.TOLD if was_mailed else Stage.UNTOUCHED)

    @staticmethod
    def _in_rising_order(actor: Actor, since: datetime) -> Iterator[tuple[str, Stage]]:
        """Where two apply to a booking, the later counts."""
        # Whoever was rebooked here and stranded again was in touch about the first flight.
        first_time = stranded.troubled_legs(since).filter(stranded_at=None).values("booking")
        theirs = {"agent": AGENT, "subject__in": first_time}
        lines = Line.objects.filter(plan__in=plans.visible(actor) & plans.live())
        pending = actor.visible().filter(
            agent=AGENT,
            tool__in=("rebook", "refund_booking"),
            outcome=Outcome.PENDING,
            expires_at__gt=timezone.now(),
        )
        planned, held = Q(state=Line.State.PLANNED), Q(kind=Kind.CONSENT, tool="rebook")
        for stage, refs in (
            (Stage.TOLD, Conversation.objects.filter(**theirs).values_list("subject")),
            (Stage.TOLD, Case.objects.filter(**theirs, closed_at=None).values_list("subject")),
            (Stage.WITHOUT_SEAT, Waiting.objects.values_list("booking")),
            (Stage.WITHOUT_SEAT, lines.filter(why__in=SEATLESS).values_list("booking")),
            (Stage.WAITING_FOR_REVIEW, lines.filter(planned).values_list("booking")),
            (Stage.OFFERED, pending.filter(held).values_list("subject")),
            (Stage.WAITING_FOR_REVIEW, pending.filter(kind=Kind.REVIEW).values_list("subject")),
        ):
            yield from ((ref, stage) for (ref,) in refs)
