"""The rules hold after every step of any order of events."""

import os

from django.conf import settings as product
from django.utils import timezone
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from agent.models import Run
from approvals import sweeper
from approvals.models import Approval
from rebooking.demo import records
from rebooking.travel.models import Flight, Hotel
from tests.support import database
from tests.support.api import Api
from tests.support.boundaries import crash_at
from tests.support.rules import check_rules
from tests.support.scripts import add_hotel, rebook
from tests.support.stories import drain

BOOKING = "BK-1001"
CALLS = [rebook("FL-201"), rebook("FL-202"), add_hotel("HTL-BER"), add_hotel("HTL-BER", nights=3)]
calls = st.sampled_from([*CALLS, rebook("FL-999")])
places = st.integers(0, 3)
# How the passes that follow a step go: to the end, not at all, or into a crash at a boundary.
passes = st.sampled_from(["run", "run", "wait"]) | st.integers(1, 10)


def test_the_rules_hold_in_any_order_of_events(model, clock):
    seen = set()

    class Desk(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            database.empty()
            records.seed()
            Flight.objects.filter(pk="FL-202").update(price=400, seats=2)
            self.operator, self.reviewer = Api("operator", "client"), Api("reviewer", "reviewer")
            model.will()

        def pick(self, place):
            """A waiting request if there is one, or else one whose answer would be late."""
            found = Approval.objects.filter(outcome="pending") or Approval.objects.all()
            found = sorted(found, key=lambda approval: approval.requested_at)
            return found[place % len(found)] if found else None

        def work(self, how):
            if how == "run":
                drain()
            elif how != "wait":
                crash_at(how)

        @initialize(call=st.sampled_from([CALLS[1], CALLS[3]]))
        def park_one(self, call):
            self.propose([call], "run")

        @rule(turn=st.lists(calls, min_size=1, max_size=2), how=passes)
        def propose(self, turn, how):
            model.steps.append(turn)
            self.operator.say("Please help.", BOOKING)
            self.work(how)

        @rule(place=places, approved=st.sampled_from([True, True, False]), how=passes)
        def decide(self, place, approved, how):
            if approval := self.pick(place):
                expected = 200 if approval.is_pending and not approval.is_overdue else 409
                answer = self.reviewer.post(f"/approvals/{approval.pk}", {"approved": approved})
                assert answer.status_code == expected
                self.work(how)

        @rule(place=places, call=st.sampled_from(CALLS), how=passes)
        def edit(self, place, call, how):
            if approval := self.pick(place):
                assert self.reviewer.edit(approval, **call.arguments).status_code in (201, 400, 409)
                self.work(how)

        @rule(place=places, how=passes)
        def withdraw(self, place, how):
            if approval := self.pick(place):
                self.operator.post(f"/approvals/{approval.pk}/withdraw")
                self.work(how)

        @rule(
            price=st.sampled_from([90, 250, 450]),
            offer=st.sampled_from(["FL-201", "FL-202", "HTL-BER"]),
        )
        def reprice(self, price, offer):
            for offers in (Flight, Hotel):
                offers.objects.filter(pk=offer).update(price=price)

        @rule(
            flight=st.sampled_from(["FL-201", "FL-202"]),
            status=st.sampled_from(["cancelled", "scheduled"]),
        )
        def cancel_or_restore(self, flight, status):
            Flight.objects.filter(pk=flight).update(status=status)

        @rule(seconds=st.sampled_from([20, 20, 610]), sweeps=st.booleans(), how=passes)
        def advance_the_clock(self, seconds, sweeps, how):
            clock.shift(seconds)
            if sweeps:
                sweeper.sweep()
            self.work(how)

        @rule()
        def lift(self):
            self.reviewer.post(f"/bookings/{BOOKING}/lift")

        @invariant()
        def rules_hold(self):
            check_rules()

        def teardown(self):
            """Left alone, every run ends."""
            model.will()
            for _ in range(3):
                clock.shift(product.APPROVAL_TIMEOUT_SECONDS + 1)
                sweeper.sweep()
                drain()
            check_rules()
            assert not Run.objects.filter(finished_at=None).exists()
            seen.update(Approval.objects.values_list("outcome", flat=True))
            seen.update(Approval.objects.values_list("use", flat=True))
            clock.move_to(start)

    start = timezone.now()
    options = settings(
        max_examples=int(os.environ.get("EXAMPLES", 40)),
        stateful_step_count=20,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(2)(Desk), settings=options)

    assert seen >= {"auto", "approved", "rejected", "expired", "modified", "withdrawn", "failed"}
