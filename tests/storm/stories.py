"""Making and carrying out plans here and now, with no threads."""

from rebooking.storm import jobs, leases
from rebooking.storm.models import Plan
from tests.travel.world import book, cancelled, flight


def settle():
    """Does whatever is due: solving, carrying out, and buying what was accepted."""
    while due := leases.due():
        jobs.advance_plan(due[0])
    for line_id in jobs.lines_to_buy():
        jobs.buy_line(line_id)


def solve(supervisor, mode="book", **body):
    response = supervisor.post("/plans", {"mode": mode, **body})
    assert response.status_code == 202, response.content
    settle()
    return Plan.objects.get(pk=response.json()["planId"])


def approve(decider, plan):
    response = decider.approve(plan.approval)
    assert response.status_code == 200, response.content
    settle()
    plan.refresh_from_db()
    return plan


def clear(supervisor, mode="book", **body):
    return approve(supervisor, solve(supervisor, mode, **body))


def shown(reader, plan):
    return reader.get(f"/plans/{plan.pk}").json()


def outcomes(plan):
    """For each booking, why it has no seat, or else its line's state."""
    return {line.booking_id: line.why or line.state for line in plan.lines.all()}


def small_storm(*refs, seats=9, price=100):
    """Single travellers on the cancelled X, and one other flight, EARLY."""
    cancelled("X", "LHR-BER", 3)
    flight("EARLY", "LHR-BER", 6, seats=seats, price=price)
    for ref in refs:
        book("X", ref=ref)
