"""Small made-up timetables. Times are hours after `NOW`, unless they are given in full."""

import json
from datetime import UTC, datetime, timedelta
from io import StringIO
from pathlib import Path

from django.core.management import call_command

from agent import runs
from agent.models import Conversation
from approvals import gate
from approvals.errors import Refusal
from approvals.models import Approval
from rebooking.travel import AGENT, pricing, search, stock, trips
from rebooking.travel.models import Booking, Flight, Hotel, Leg
from rebooking.travel.purchases import Purchase
from tests.support.scripts import call
from tests.support.stories import ask, drain

NOW = datetime(2030, 3, 14, 6, tzinfo=UTC)
SAMPLES = Path(__file__).parents[2] / "examples" / "data"


def at(when):
    return datetime.fromisoformat(when) if isinstance(when, str) else NOW + timedelta(hours=when)


def flight(pk, route, departs, arrives=None, price=100, seats=9, **more):
    origin, destination = route.split("-")
    times = {"departs": at(departs), "scheduled_departs": at(departs)}
    times["arrives"] = at(arrives) if arrives else at(departs) + timedelta(hours=2)
    given = {"number": pk, "currency": "USD", "price": price, "seats": seats, **times, **more}
    return Flight.objects.create(id=pk, origin=origin, destination=destination, **given)


def cancelled(*arguments, **more):
    return flight(*arguments, status="cancelled", **more)


def cancel(pk):
    Flight.objects.filter(pk=pk).update(status="cancelled")


def delay(pk, hours):
    late = Flight.objects.get(pk=pk)
    late.departs += timedelta(hours=hours)
    late.arrives += timedelta(hours=hours)
    late.status = "delayed"
    late.save()


def hotel(pk, airport, rooms=5, price=50, currency="USD"):
    return Hotel.objects.create(
        id=pk, name=pk, airport=airport, rooms=rooms, price=price, currency=currency
    )


def book(*flight_ids, ref="B", passengers=1, **more):
    booking = Booking.objects.create(ref=ref, surname="Okafor", passengers=passengers, **more)
    for position, pk in enumerate(flight_ids):
        Leg.objects.create(booking=booking, position=position, flight_id=pk)


def offered(ref="B", **wishes):
    need = search.need_of(trips.load(ref))
    return [offer.id for offer in search.shortlist(need, search.Wishes(**wishes)).offers]


def seats_left(pk):
    return Flight.objects.annotate(left=stock.seats_left()).get(pk=pk).left


def request(offer, ref="B", nights=None, **more):
    """Asks the gate for a flight or, with `nights`, a hotel."""
    tool, arguments = "rebook", {"booking_ref": ref, "flight_id": offer}
    if nights:
        tool, arguments = "add_hotel", {"booking_ref": ref, "hotel_id": offer, "nights": nights}
    return ask_gate(tool, **arguments, **more)


def ask_gate(tool, booking_ref="B", **arguments):
    arguments["booking_ref"] = booking_ref
    return gate.request(gate.Call(AGENT, tool, arguments), pricing.quote(tool, arguments))


def order(tool, ref="B", **arguments):
    """A call that a person chose, as a run over MCP. Returns its approval."""
    conversation = Conversation(agent=AGENT, subject=ref)
    run = runs.send(conversation, "This one.", preset=call(tool, {"booking_ref": ref, **arguments}))
    drain()
    return Approval.objects.get(run_id=run.pk)


def carry_out(approval):
    Purchase(approval.pk, approval.tool, approval.arguments).make()


def buy(offer, ref="B", nights=None, **more):
    """Something that the gate allows by itself."""
    carry_out(approval := request(offer, ref, nights, **more))
    return approval


def succeeds(action, *arguments, **more):
    try:
        action(*arguments, **more)
    except Refusal:
        return False
    return True


def tool_result(operator, model, tool, **arguments):
    ask(operator, model, call(tool, {"booking_ref": "B", **arguments}), booking="B")
    return json.loads(model.results[-1].result)


def command(name, *arguments):
    """Runs in this process, and returns the lines printed."""
    call_command(name, *map(str, arguments), stdout=(out := StringIO()))
    return out.getvalue().splitlines()


def import_samples():
    for kind in ("flights", "hotels", "bookings"):
        command(f"import_{kind}", SAMPLES / f"{kind}.csv")
