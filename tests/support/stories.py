"""Short ways to bring things about, and to read what became of a booking."""

import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from agent import runs
from agent.models import Run
from approvals.models import Approval
from rebooking.travel.models import Booking, Change, Flight, Leg
from tests.support.scripts import rebook


def drain():
    """Runs passes here and now until nothing is due."""
    for _ in range(100):
        due = Run.objects.filter(due_at__isnull=False, lease=None).order_by("due_at")
        if not (ids := list(due.values_list("pk", flat=True))):
            return
        for run_id in ids:
            runs.advance(run_id)
    raise AssertionError("runs keep coming due")


def ask(operator, model, *steps, booking="BK-1002", conversation=None):
    """A message that the model answers with `steps`. Returns the run as the API then shows it."""
    model.will(*steps)
    run = operator.say("Please help.", booking, conversation)
    drain()
    return operator.run(run)


def park(operator, model, step=None, booking="BK-1002"):
    run = ask(operator, model, step or rebook("FL-301"), booking=booking)
    assert run["state"] == "pending_approval", run
    return Approval.objects.get(pk=run["pendingApproval"]["approvalId"])


def strand(count):
    """More travellers like BK-1002, with seats for all. Returns their references."""
    refs = [f"XY-{number:04}" for number in range(count)]
    Booking.objects.bulk_create(Booking(ref=ref, surname="Example", passengers=1) for ref in refs)
    Leg.objects.bulk_create(Leg(booking_id=ref, position=0, flight_id="FL-300") for ref in refs)
    Flight.objects.exclude(status="cancelled").update(seats=count)
    return refs


def charges(ref="BK-1002"):
    return list(Change.objects.filter(booking=ref).values_list("amount", flat=True))


def flights(ref="BK-1002"):
    return list(Leg.objects.filter(booking=ref).values_list("flight_id", flat=True))


def at_once(*actions):
    """Each action on its own thread and connection, released together. Returns their results."""
    gun = threading.Barrier(len(actions))

    def act(action):
        try:
            gun.wait()
            return action()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(act, actions))
