"""Following up a rebooking of ours that later records have undone."""

from collections.abc import Iterable
from itertools import batched

from django.db import transaction
from django.db.models import Exists, OuterRef

from approvals import policy
from approvals.actors import Actor
from approvals.desk import cases
from approvals.models import Cause
from approvals.notifications import outbox
from rebooking.travel import AGENT, trips
from rebooking.travel.desk.reasons import TravelWhy
from rebooking.travel.models import Leg


@transaction.atomic
def on_flights_changed(flight_ids: Iterable[str], actor: Actor, **_: object) -> None:
    rebooked = Leg.objects.filter(booking=OuterRef("booking"), stranded_at__isnull=False)
    refs: set[str] = set()
    for ids in batched(flight_ids, 500):
        legs = Leg.objects.filter(Exists(rebooked), flight__in=ids, booking__retired_at=None)
        refs.update(legs.values_list("booking", flat=True))
    for ref in sorted(refs):
        _follow_up(ref, actor)


@transaction.atomic
def on_party_outgrew_seats(ref: str, actor: Actor, **_: object) -> None:
    _open(ref, Cause(why=TravelWhy.PARTY), actor)


def _follow_up(ref: str, actor: Actor) -> None:
    """A traveller hears of each disruption once, and again if it changes or ends."""
    journeys = {
        str(max(leg.pk for leg in journey.legs if leg.stranded_at)): journey
        for journey in trips.load(ref).journeys
        if journey.was_rebooked and journey.remaining and not journey.is_stale
    }
    causes = Cause.objects.filter(case__agent=AGENT, case__subject=ref).exclude(trouble="")
    told = dict(causes.values_list("item", "trouble"))
    for leg, journey in journeys.items():
        if (trouble := journey.disruption or "") == told.get(leg, ""):
            continue
        causes.filter(item=leg).update(trouble="")
        if trouble:
            _open(ref, Cause(why=TravelWhy.STRANDED, item=leg, trouble=trouble), actor)
        outbox.tell_subject(AGENT, ref)


def _open(ref: str, cause: Cause, actor: Actor) -> None:
    cause.queue = policy.of(AGENT).queue
    cases.add_cause(AGENT, ref, ref, cause, actor)
