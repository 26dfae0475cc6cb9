"""Whatever interrupts a plan, no flight is oversold, nobody is booked twice and the total holds."""

from contextlib import suppress
from functools import partial
from itertools import count

import pytest
from django.db import connection
from django.db.models import Sum

from approvals import decisions
from approvals.actors import TRAVELLER
from approvals.errors import Refusal
from approvals.models import Approval
from rebooking.storm import running, solving
from rebooking.storm.models import Line, Plan, Waiting
from rebooking.travel.models import Booking, Change, Leg
from tests.storm.stories import outcomes, settle, small_storm, solve
from tests.support import database
from tests.support.api import Api
from tests.support.boundaries import Crash, at_each_boundary
from tests.support.processes import eventually
from tests.support.rules import check_rules
from tests.support.stories import at_once, strand
from tests.travel.world import NOW, carry_out, flight, request


def check_plan(plan):
    check_rules()
    changes = Change.objects.all()
    assert changes.count() == changes.values("booking").distinct().count()
    own = changes.filter(approval_id__in=plan.lines.values("approval"))
    assert own.count() == plan.lines.filter(state="booked").count()
    assert (own.aggregate(total=Sum("amount"))["total"] or 0) <= plan.amount
    assert not plan.lines.filter(state__in=["planned", "accepted"]).exists()


@pytest.mark.parametrize("mode", ["book", "offer"])
def test_a_crash_on_either_side_of_any_commit_loses_nothing(clock, monkeypatch, mode):
    monkeypatch.setattr(running, "LINES_A_COMMIT", 2)
    monkeypatch.setattr(solving, "LINES_A_COMMIT", 2)

    def go_on(actor):
        settle()
        if (plan := Plan.objects.get()).state == "pending":
            decisions.approve(plan.approval_id, actor=actor)
            settle()
        for offer in Approval.objects.filter(outcome="pending"):
            decisions.consent(offer.pk, actor=TRAVELLER)
        settle()

    def visit(passed, fatal):
        if next(passed) >= fatal:
            connection.connection.rollback()
            raise Crash

    for fatal in count(1):
        clock.move_to(NOW)
        database.empty()
        small_storm("A", "B", "C", seats=2)
        supervisor, passed = Api("supervisor", "supervisor"), count(1)
        supervisor.post("/plans", {"mode": mode})
        with suppress(Crash), at_each_boundary(partial(visit, passed, fatal)):
            go_on(supervisor.actor)
        connection.close()
        clock.shift(20)
        go_on(supervisor.actor)

        plan = Plan.objects.get()
        assert (plan.state, outcomes(plan)) == (
            "done",
            {"A": "booked", "B": "booked", "C": "no_seats"},
        )
        assert [entry.booking_id for entry in Waiting.objects.all()] == ["C"]
        check_plan(plan)
        if next(passed) <= fatal:
            break
    assert fatal > 20


def test_a_plan_that_keeps_killing_its_process_fails(supervisor):
    small_storm("A")
    supervisor.post("/plans", {"mode": "book"})
    Plan.objects.update(attempts=solving.ATTEMPTS)
    settle()
    assert Plan.objects.get().state == "failed"


@pytest.mark.parametrize("mode", ["book", "offer"])
def test_travellers_who_tap_during_a_plan_keep_what_they_got(supervisor, clock, monkeypatch, mode):
    monkeypatch.setattr(running, "LINES_A_COMMIT", 4)
    clock.move_to(NOW)
    refs = [f"B{number:02}" for number in range(60)]
    small_storm(*refs, seats=20)
    flight("LATE", "LHR-BER", 9, seats=20)
    flight("LAST", "LHR-BER", 12, seats=15)
    plan = solve(supervisor, mode)
    supervisor.approve(plan.approval)

    def tap(some, offer):
        for ref in some:
            with suppress(Refusal):
                if isinstance(asked := request(offer, ref), Approval):
                    carry_out(asked)

    at_once(
        settle,
        settle,
        partial(tap, refs[::-4], "EARLY"),
        partial(tap, refs[1::4], "LAST"),
        partial(tap, refs[1::4], "LATE"),
    )

    plan.refresh_from_db()
    assert plan.state == "done"
    chosen = Approval.objects.filter(outcome="auto", use="done")
    on = dict(Leg.objects.values_list("booking", "flight"))
    assert chosen
    assert all(on[approval.subject] == approval.offer_id for approval in chosen)
    assert plan.lines.filter(state="set_aside").exists()
    check_plan(plan)


def test_a_server_that_is_killed_during_a_plan_finishes_it_when_it_is_back(demo, supervisor, serve):
    strand(200)
    server = serve(LEASE_SECONDS=1)
    address = server.call(supervisor, "POST", "/plans", {"mode": "book"}).headers["Location"]
    approval_id = eventually(lambda: server.call(supervisor, "GET", address).json()["approvalId"])
    server.call(supervisor, "POST", f"/approvals/{approval_id}", {"approved": True})
    eventually(Change.objects.exists)
    server.kill()
    assert Line.objects.filter(state="planned").exists()

    server = serve(LEASE_SECONDS=1)
    eventually(lambda: server.call(supervisor, "GET", address).json()["state"] == "done", 90)

    assert Booking.objects.filter(ref__startswith="XY-", changes__isnull=False).count() == 200
    check_plan(Plan.objects.get())
