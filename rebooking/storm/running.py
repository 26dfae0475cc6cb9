"""Carrying out an approved plan, a few lines to a transaction. A crash loses only those."""

import logging
import time
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from approvals import batches, lifecycle, statements
from approvals.background import dispatch, outages
from approvals.errors import Unavailable
from approvals.models import Approval
from rebooking.storm import lines, plans, signals, stranded, waiting_list
from rebooking.storm.leases import Lease, Lost
from rebooking.storm.models import Line, Plan
from rebooking.travel import AGENT, pricing, stock, wording
from rebooking.travel.models import Booking
from rebooking.travel.purchases import Purchase
from rebooking.travel.trips import Trip

logger = logging.getLogger(__name__)

LINES_A_COMMIT = 25
REST_SECONDS = 0.005
"""Between commits, so that a writer who is waiting goes first."""


def carry_out(lease: Lease) -> None:
    plan = lease.plan
    count = plan.lines.count()
    for start in range(plan.settled, count, LINES_A_COMMIT):
        if dispatch.stopping.is_set():
            raise Lost
        end = min(start + LINES_A_COMMIT, count)
        with transaction.atomic():
            batch = _lock(lease, settled=end, progress=end / count)
            some = plan.lines.filter(position__gte=start, position__lt=end).order_by("position")
            _settle(plan, batch, list(some))
        time.sleep(REST_SECONDS)
    with transaction.atomic():
        batch, tally = _lock(lease), plans.tally(plan)
        placed = wording.count(tally.placed, "passenger")
        batches.finish(batch, f"It placed {placed}, and not {tally.unplaced}.")
        lease.release(state=Plan.State.DONE)


def _lock(lease: Lease, **changes: object) -> Approval:
    assert lease.plan.approval_id
    batch = lifecycle.lock(lease.plan.approval_id)
    lease.renew(**changes)
    batches.start(batch)
    return batch


def _settle(plan: Plan, batch: Approval, some: list[Line]) -> None:
    # All locks are taken first, in the usual order, or this could deadlock with a traveller.
    refs = sorted(line.booking_id for line in some)
    batches.lock_subjects(AGENT, refs)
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
            line.why = _try(plan, batch, line, trip, named)
        if line.state == Line.State.PLANNED:
            line.state = Line.State.SET_ASIDE
        statements.save(line, "state", "why", "approval")
    waiting_list.update(some, plan.hold_seconds)
    signals.lines_settled.send(Line, lines=some)


def _try(plan: Plan, batch: Approval, line: Line, trip: Trip, flights: list[stock.Stocked]) -> str:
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
                approval = batches.offer(call, quote, until, batch)
            else:
                purchase = Purchase(batches.allow(batch, call, quote).pk, call.tool, call.arguments)
                approval = purchase.attempt()
    except Unavailable:
        return Line.Why.SEAT_GONE
    except batches.Taken:
        return Line.Why.OWN_CHOICE
    except batches.Rejected:
        return Line.Why.REJECTED
    except outages.ERRORS:
        raise
    except Exception:  # One bad record must not hold up everyone behind it.
        logger.exception("Could not carry out a line of %s", plan)
        return Line.Why.FAILED
    lines.follow(line, approval)
    return line.why
