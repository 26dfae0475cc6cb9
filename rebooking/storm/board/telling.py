"""Who is mailed about a storm. Only a supervisor's order or plan starts it."""

from collections.abc import Collection, Sequence
from itertools import batched
from typing import NamedTuple

from django.conf import settings
from django.db import transaction

from approvals import audit, policy
from approvals.actors import Actor
from approvals.desk import cases
from approvals.desk.live import hints
from approvals.errors import Conflict
from approvals.models import Cause, Role
from approvals.notifications import outbox
from rebooking.storm.board import notices, troubles
from rebooking.storm.board.reasons import StormWhy
from rebooking.storm.board.troubles import Trouble
from rebooking.storm.models import Line
from rebooking.storm.waiting_list import SEATLESS
from rebooking.travel import AGENT
from rebooking.travel.models import Booking

BATCH = 500
NO_MAIL = (
    "No mail server is set, so no traveller can be mailed. An administrator can set EMAIL_URL."
)
# They are being helped in another way, or have had their answer.
NO_NEWS = (
    *(Line.Why.OTHER_PLAN, Line.Why.OWN_CHOICE, Line.Why.KEEPS_FLIGHT),
    *(Line.Why.DECLINED, Line.Why.UNANSWERED),
)


class Audience(NamedTuple):
    to_mail: list[Trouble]
    already_mailed: int
    without_address: int


def audience(flight_ids: Collection[str] | None) -> Audience:
    """With no `flight_ids`, of everyone who is stranded."""
    stuck = [one for one in troubles.everyone() if not flight_ids or one.flight.pk in flight_ids]
    mailed = notices.Mailed(troubles.lately())
    untold = [one for one in stuck if one not in mailed]
    addresses = _addresses([one.ref for one in untold])
    to_mail = [one for one in untold if one.ref in addresses]
    to_mail.sort(key=lambda one: one.flight.departs)
    return Audience(to_mail, len(stuck) - len(untold), len(untold) - len(to_mail))


def tell(flight_ids: Collection[str] | None, *, actor: Actor) -> int:
    """Gives how many bookings are mailed. If it is cut short, asking again mails the rest."""
    actor.require(Role.SUPERVISOR)
    if not settings.MAILERS:
        raise Conflict(NO_MAIL)
    count = 0
    for batch in batched(audience(flight_ids).to_mail, BATCH):
        with transaction.atomic():
            if refs := notices.add(batch):
                outbox.tell_many(AGENT, _addresses(refs))
                flights = sorted({one.flight.pk for one in batch})
                data = {"bookings": len(refs), "flight_ids": flights}
                audit.record("travellers.told", actor, data=data)
                hints.changed()
        count += len(refs)
    return count


def on_lines_settled(lines: Sequence[Line], **_: object) -> None:
    """Getting or losing a seat is always news. Having none is news only the first time."""
    _call_those_with_needs([line.booking_id for line in lines if line.why in SEATLESS])
    if not settings.MAILERS:
        return
    addresses = _addresses([line.booking_id for line in lines if line.why not in NO_NEWS])
    unbooked = {line.booking_id for line in lines if line.state != Line.State.BOOKED}
    news = notices.add(troubles.of(unbooked & addresses.keys()))
    seated = (Line.State.OFFERED, Line.State.BOOKED)
    news += [one.booking_id for one in lines if one.state in seated or one.has_lost_its_hold]
    outbox.tell_many(AGENT, {ref: addresses[ref] for ref in news if ref in addresses})


def _call_those_with_needs(seatless: list[str]) -> None:
    with_needs = Booking.objects.filter(pk__in=seatless).exclude(needs="").order_by("pk")
    for ref in with_needs.values_list("pk", flat=True):
        cause = Cause(why=StormWhy.NO_SEAT, queue=policy.of(AGENT).queue)
        cases.add_cause(AGENT, ref, ref, cause, Actor.agent(AGENT))


def _addresses(refs: Collection[str]) -> dict[str, str]:
    reachable = Booking.objects.filter(retired_at=None).exclude(email="")
    pages = (reachable.filter(pk__in=page) for page in batched(refs, BATCH))
    return {ref: email for page in pages for ref, email in page.values_list("pk", "email")}
