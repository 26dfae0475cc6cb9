"""An allowance covers one call, once, while its quote holds."""

from datetime import timedelta
from uuid import uuid4

import pytest
from django.db.models import F

from agent import registry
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
    return toolbox.of(registry.get("rebooking"))["rebook"].call(uuid4(), arguments, allowance_id)


def begin(approval):
    return allowances.begin(approval.pk, pricing.quote("rebook", FL_301, approval.pk))


class TestTheToolItself:
    @pytest.fixture(params=["unused", "started"])
    def allowance(self, request, parked, reviewer):
        """A run of an earlier release may have been left with its purchase started."""
        reviewer.approve(parked)
        return begin(parked) if request.param == "started" else parked

    def test_buys_once_however_often_it_is_called(self, allowance):
        first, second = call_tool(FL_301, allowance.pk), call_tool(FL_301, allowance.pk)

        assert (first.is_error, second, charges()) == (False, first, [620])

    @pytest.mark.parametrize("allowance_id", [None, uuid4()], ids=["none", "made up"])
    def test_refuses_a_write_without_an_allowance(self, allowance, allowance_id):
        assert (call_tool(FL_301, allowance_id).is_error, charges()) == (True, [])

    def test_refuses_a_request_that_is_still_pending(self, parked):
        assert (call_tool(FL_301, parked.pk).is_error, charges()) == (True, [])

    def test_refuses_other_arguments(self, allowance):
        Flight.objects.filter(pk="FL-302").update(price=1)

        assert call_tool({**FL_301, "flight_id": "FL-302"}, allowance.pk).is_error
        assert charges() == []

    def test_refuses_another_agents_allowance(self, demo, monkeypatch):
        monkeypatch.setitem(policy.declared, "another", policy.current())
        Flight.objects.update(price=1)
        quote = pricing.quote("rebook", FL_301)
        foreign = begin(gate.request(gate.Call("another", "rebook", FL_301), quote))

        assert foreign.use == "started"
        assert (call_tool(FL_301, foreign.pk).is_error, charges()) == (True, [])

    @pytest.mark.parametrize("change", [{"price": 621}, {"currency": "EUR"}, AN_HOUR_LATER])
    def test_refuses_what_changed_at_the_last_moment(self, allowance, change):
        Flight.objects.filter(pk="FL-301").update(**change)

        assert (call_tool(FL_301, allowance.pk).is_error, charges()) == (True, [])

    def test_commits_a_new_request_for_a_new_price(self, allowance):
        Flight.objects.filter(pk="FL-301").update(price=621)

        call_tool(FL_301, allowance.pk)

        old, new = Approval.objects.order_by("revision")
        assert (old.closed_as, new.outcome, new.amount) == ("requoted", "pending", 621)
        assert SeatClaim.objects.get().approval_id == new.pk

    def test_commits_that_the_offer_has_gone(self, allowance):
        Flight.objects.filter(pk="FL-301").update(status="cancelled")

        call_tool(FL_301, allowance.pk)

        assert (Approval.objects.get().closed_as, SeatClaim.objects.count()) == ("unavailable", 0)

    @pytest.mark.parametrize(("price", "closed_as"), [(620, "overtaken"), (621, "")])
    def test_withdraws_a_rival_only_if_it_buys(self, allowance, price, closed_as):
        other = {**FL_301, "flight_id": "FL-302"}
        rival = gate.request(
            gate.Call("rebooking", "rebook", other), pricing.quote("rebook", other)
        )
        Flight.objects.filter(pk="FL-301").update(price=price)

        call_tool(FL_301, allowance.pk)

        rival.refresh_from_db()
        assert (rival.closed_as, rival.is_pending) == (closed_as, not closed_as)

    def test_refuses_a_late_call_once_the_allowance_was_given_up(self, allowance):
        allowances.fail(allowance.pk, "No answer.")

        assert (call_tool(FL_301, allowance.pk).is_error, charges()) == (True, [])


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
