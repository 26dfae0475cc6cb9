"""Carrying out an approved plan, a few lines to a transaction. A crash loses only those."""

import logging
import time
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from approvals import audit, batches, statements
from approvals.actors import Actor
from approvals.background import dispatch, outages
from approvals.batches import Parts
from approvals.errors import Conflict, Unavailable
from rebooking.storm import lines, plans, signals, stranded, waiting_list
from rebooking.storm.leases import Lease, Lost
from rebooking.storm.models import Line, Plan
from rebooking.travel import AGENT, pricing, stock, wording
from rebooking.travel.models import Booking
from rebooking.travel.purchases import Purchase
from rebooking.travel.trips import Trip

logger = logging.getLogger(__name__)

LINES_A_COMMIT = 20
REST_SECONDS = 0.005
"""Between commits, so that a writer who is waiting goes first."""
REFUSALS: dict[type[Conflict], Line.Why] = {
    Unavailable: Line.Why.SEAT_GONE,
    batches.Taken: Line.Why.OWN_CHOICE,
    batches.Rejected: Line.Why.REJECTED,
    batches.Denied: Line.Why.DENIED,
}


def carry_out(lease: Lease) -> None:
    plan = lease.plan
    assert plan.approval_id
    count = plan.lines.count()
    for start in range(plan.settled, count, LINES_A_COMMIT):
        if dispatch.stopping.is_set():
            raise Lost
        end = min(start + LINES_A_COMMIT, count)
        its_turn = plan.lines.filter(position__gte=start, position__lt=end)
        some = list(its_turn.order_by("position"))
        with batches.parts_of(plan.approval_id, [line.booking_id for line in some]) as parts:
            lease.renew(settled=end, progress=end / count)
            _settle(plan, parts, some)
        time.sleep(REST_SECONDS)
    tally = plans.tally(plan)
    with transaction.atomic():
        placed = wording.count(tally.placed, "passenger")
        batches.finish(plan.approval_id, f"{placed} placed, and {tally.unplaced} not.")
        lease.renew(state=Plan.State.DONE)


def _settle(plan: Plan, parts: Parts, some: list[Line]) -> None:
    # All locks are taken first, in the usual order, or this could deadlock with a traveller.
    refs = [line.booking_id for line in some]
    bookings = Booking.objects.filter(pk__in=refs).select_for_update(no_key=True)
    list(bookings.order_by("pk").values_list("pk"))
    flight_ids = sorted({pk for line in some if line.offer_id for pk in line.offer_id.split("+")})
    stock.lock_flights(flight_ids)

    trips = {trip.booking.ref: trip for trip in stranded.trips_of(refs)}
    flights = {flight.id: flight for flight in stock.flights(flight_ids)}
    for line in some:
        trip = trips.get(line.booking_id)
        if not (trip and stranded.is_stranded(trip)):
            line.why = Line.Why.OWN_CHOICE
        elif line.state == Line.State.PLANNED:
            named = [flights[pk] for pk in line.offer_id.split("+") if pk in flights]
            line.why = _try(plan, parts, line, trip, named)
        if line.state == Line.State.PLANNED:
            line.state, data = Line.State.SET_ASIDE, {"plan": plan.pk, "why": line.why}
            actor = Actor.agent(AGENT)
            audit.record("plan.set_aside", actor, agent=AGENT, subject=line.booking_id, data=data)
        statements.save(line, "state", "why", "approval")
    waiting_list.update(some, plan.hold_seconds)
    signals.lines_settled.send(Line, lines=some)


def _try(plan: Plan, parts: Parts, line: Line, trip: Trip, flights: list[stock.Stocked]) -> str:
    """Why the line is set aside, or nothing."""
    try:
        quote = pricing.rebooking_on(trip, line.offer_id, flights)
        assert line.amount is not None
        if quote.amount is None or quote.amount > line.amount or lines.terms(quote) != line.terms:
            return Line.Why.CHANGED
        with transaction.atomic():
            call = lines.call_of(line)
            if plan.mode == Plan.Mode.OFFER:
                until = timezone.now() + timedelta(seconds=plan.hold_seconds)
                approval = parts.offer(call, quote, until)
            else:
                approval = parts.allow(call, quote)
                Purchase(approval.pk, call.tool, call.arguments).make_locked(approval, trip)
    except Conflict as refusal:
        return REFUSALS.get(type(refusal), Line.Why.CHANGED)
    except outages.ERRORS:
        raise
    except Exception:  # One bad record must not hold up everyone behind it.
        logger.exception("Could not carry out a line of %s", plan)
        return Line.Why.FAILED
    lines.follow(line, approval)
    return line.why
