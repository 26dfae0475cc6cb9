"""An allowance covers one call, once, while its quote holds."""

from datetime import timedelta
from uuid import uuid4

import pytest
from django.db.models import F

from agent import spec
from agent.mcp import toolbox
from approvals import allowances, gate, policy
from approvals.models import Approval
from rebooking.travel import pricing
from rebooking.travel.models import Flight, SeatClaim
from tests.support.scripts import rebook
from tests.support.stories import ask, charges, drain, flights, park

FL_301 = {"booking_ref": "BK-1002", "flight_id": "FL-301"}
AN_HOUR_LATER = {name: F(name) + timedelta(hours=1) for name in ("departs", "arrives")}


def call_tool(arguments, allowance_id):
    return toolbox.of(spec.get("rebooking"))["rebook"].call(uuid4(), arguments, allowance_id)


def begin(approval):
    return allowances.begin(approval.pk, pricing.quote("rebook", FL_301, approval.pk))


class TestTheToolItself:
    @pytest.fixture
    def started(self, parked, reviewer):
        reviewer.approve(parked)
        return begin(parked)

    def test_buys_once_however_often_it_is_called(self, started):
        first, second = call_tool(FL_301, started.pk), call_tool(FL_301, started.pk)

        assert (first.is_error, second, charges()) == (False, first, [620])

    @pytest.mark.parametrize("allowance_id", [None, uuid4()], ids=["none", "made up"])
    def test_refuses_a_write_without_an_allowance(self, started, allowance_id):
        assert (call_tool(FL_301, allowance_id).is_error, charges()) == (True, [])

    def test_refuses_a_request_that_is_still_pending(self, parked):
        assert (call_tool(FL_301, parked.pk).is_error, charges()) == (True, [])

    def test_refuses_other_arguments(self, started):
        Flight.objects.filter(pk="FL-302").update(price=1)

        assert call_tool({**FL_301, "flight_id": "FL-302"}, started.pk).is_error
        assert charges() == []

    def test_refuses_another_agents_allowance(self, demo, monkeypatch):
        monkeypatch.setitem(policy.declared, "another", policy.current())
        Flight.objects.update(price=1)
        quote = pricing.quote("rebook", FL_301)
        foreign = begin(gate.request(gate.Call("another", "rebook", FL_301), quote))

        assert foreign.use == "started"
        assert (call_tool(FL_301, foreign.pk).is_error, charges()) == (True, [])

    @pytest.mark.parametrize("change", [{"price": 621}, {"currency": "EUR"}, AN_HOUR_LATER])
    def test_refuses_what_changed_at_the_last_moment(self, started, change):
        Flight.objects.filter(pk="FL-301").update(**change)

        assert (call_tool(FL_301, started.pk).is_error, charges()) == (True, [])

    def test_refuses_a_late_call_once_the_allowance_was_given_up(self, started):
        allowances.fail(started.pk, "No answer.")

        assert (call_tool(FL_301, started.pk).is_error, charges()) == (True, [])


class TestWhileParked:
    def change_and_approve(self, parked, reviewer, **change):
        Flight.objects.filter(pk="FL-301").update(**change)
        reviewer.approve(parked)
        drain()

    def test_a_lower_fare_goes_ahead_at_the_lower_fare(self, parked, reviewer):
        self.change_and_approve(parked, reviewer, price=600)

        assert charges() == [600]

    @pytest.mark.parametrize(
        "change", [{"price": 621}, {"currency": "EUR"}, {"price": 50, **AN_HOUR_LATER}]
    )
    def test_a_higher_fare_or_a_new_time_asks_again(self, parked, operator, reviewer, change):
        self.change_and_approve(parked, reviewer, **change)

        new = Approval.objects.get(outcome="pending")
        assert (new.previous, new.rule, charges()) == (parked, "changed", [])
        assert operator.run(parked.run_id)["state"] == "pending_approval"
        assert SeatClaim.objects.get().approval_id == new.pk

        reviewer.approve(new)
        drain()
        assert charges() == [new.amount]

    def test_a_cancelled_offer_goes_back_to_the_agent(self, parked, model, operator, reviewer):
        model.will(rebook("FL-302"))

        self.change_and_approve(parked, reviewer, status="cancelled")

        assert model.results[-1].status == "error"
        assert operator.run(parked.run_id)["pendingApproval"]["offerId"] == "FL-302"
        assert (SeatClaim.objects.get().flight_id, charges()) == ("FL-302", [])

    def test_a_flight_that_is_reinstated_asks_again(self, parked, reviewer):
        Flight.objects.filter(pk="FL-300").update(status="scheduled")

        self.change_and_approve(parked, reviewer)

        assert (Approval.objects.get(outcome="pending").rule, charges()) == ("changed", [])


def test_two_tabs_both_approved_buy_once(demo, model, operator, reviewer):
    tabs = [park(operator, model, rebook(flight)) for flight in ("FL-301", "FL-302")]

    assert [reviewer.approve(tab).status_code for tab in tabs] == [200, 200]
    drain()

    assert (flights(), charges()) == (["FL-301"], [620])
    other = operator.run(tabs[1].run_id)
    assert (other["state"], other["outcome"]) == ("completed", "withdrawn")
    assert not SeatClaim.objects.filter(sold_at=None).exists()


def test_a_purchase_takes_its_rivals_card_off_the_queue(demo, model, operator, reviewer):
    first, _ = (park(operator, model) for _ in range(2))

    reviewer.approve(first)
    drain()

    assert (reviewer.get("/approvals").json(), charges()) == ([], [620])


def test_thanks_after_a_purchase_buys_nothing(parked, model, operator, reviewer):
    reviewer.approve(parked)
    drain()
    conversation = operator.run(parked.run_id)["conversationId"]

    run = ask(operator, model, rebook("FL-301"), conversation=conversation)

    assert (run["state"], run["approvals"], charges()) == ("completed", [], [620])
