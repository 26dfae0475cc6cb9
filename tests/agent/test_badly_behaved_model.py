import pytest

from agent.errors import ModelFailed
from agent.models import ToolCall
from agent.spec import CUT_SHORT
from approvals import decisions
from approvals.models import Approval
from rebooking.travel.models import Change, Flight
from rebooking.travel.purchases import Purchase
from tests.support.scripts import add_hotel, call, rebook
from tests.support.stories import ask, charges, drain, flights, park

pytestmark = pytest.mark.usefixtures("demo")


@pytest.mark.parametrize(
    "proposal",
    [
        call("rebook", '{"flight_id": "FL-201"'),
        call("rebook", None),
        call("rebook", ["FL-201"]),
        call("rebook", flight_id=None),
        call("rebook", flight_id=["FL-201"]),
        call("rebook", flight_id="FL-201\0"),
        call("rebook", flight_id="FL-999"),
        call("rebook", flight_id="FL-201+FL-201"),
        call("rebook", flight_id="FL-401"),
        call("rebook", flight_id="FL-401", booking_ref="BK-1003"),
        add_hotel("HTL-BER", nights=float("nan")),
        add_hotel("HTL-BER", nights=0),
        add_hotel("HTL-BER", nights=-1),
        add_hotel("HTL-BER", nights=0.5),
        add_hotel("HTL-BER", nights=True),
        call("refund", amount=1),
    ],
    ids=repr,
)
def test_a_malformed_call_is_never_allowed(model, operator, proposal):
    run = ask(operator, model, proposal, booking="BK-1001")

    assert run["state"] in ("completed", "pending_approval")
    assert not model.steps
    assert not Approval.objects.exclude(outcome="pending", amount=None).exists()
    assert not Change.objects.exists()


def test_a_rejected_call_retried_for_ever_makes_one_card(parked, model, operator, reviewer):
    model.afterwards = rebook("FL-301")

    reviewer.reject(parked)
    drain()

    run = operator.run(parked.run_id)
    assert (run["state"], len(run["approvals"]), charges()) == ("completed", 1, [])
    assert not ToolCall.objects.filter(status="open").exists()


def test_one_disruption_is_not_rebooked_twice_for_one_message(model, operator):
    run = ask(operator, model, [rebook("FL-201"), rebook("FL-202")], booking="BK-1001")

    assert (run["state"], len(run["approvals"]), charges("BK-1001")) == ("completed", 1, [180])


def test_a_receipt_leaves_out_what_failed_on_the_way(model, operator):
    run = ask(operator, model, rebook("FL-200"), rebook("FL-201"), booking="BK-1001")

    assert run["reply"].startswith("Booking BK-1001 is rebooked.")


@pytest.mark.parametrize(
    ("text", "is_whole"), [("cheapest", True), ("cheapest and a hotel", False)]
)
def test_a_request_left_half_done_says_so(model, operator, text, is_whole):
    model.will(rebook("FL-201"), ModelFailed("down", "503"))
    run = operator.say(text, "BK-1001")
    drain()

    assert (CUT_SHORT in operator.run(run)["reply"], charges("BK-1001")) == (not is_whole, [180])


def test_revised_proposals_are_bounded(parked, model, operator, reviewer):
    model.will(*(add_hotel("HTL-JFK", nights=nights) for nights in range(1, 6)))

    while pending := Approval.objects.filter(outcome="pending").first():
        reviewer.reject(pending)
        drain()

    assert Approval.objects.count() == 3
    assert operator.run(parked.run_id)["state"] == "completed"


def test_a_lookup_and_a_rebooking_in_one_turn_make_one_card(model, operator):
    park(operator, model, [call("lookup_booking", booking_ref="BK-1002"), rebook("FL-301")])

    assert Approval.objects.count() == 1


def test_the_same_call_twice_in_one_turn_makes_one_card(model, operator):
    park(operator, model, [rebook("FL-301"), rebook("FL-301")])

    assert Approval.objects.count() == 1


def test_two_flights_in_one_turn_buy_one(model, operator):
    ask(operator, model, [rebook("FL-201"), rebook("FL-202")], booking="BK-1001")

    assert charges("BK-1001") == [180]


@pytest.mark.parametrize("first", ["rebook", "add_hotel"])
def test_two_parked_calls_each_get_their_true_result(model, operator, reviewer, first):
    run = ask(operator, model, [rebook("FL-301"), add_hotel("HTL-JFK", nights=2)])
    answers = {"rebook": reviewer.approve, "add_hotel": reviewer.reject}

    for tool in sorted(answers, key=lambda tool: tool != first):
        assert operator.run(run)["state"] == "pending_approval"
        answers[tool](Approval.objects.get(tool=tool))
        drain()

    assert (operator.run(run)["state"], charges()) == ("completed", [620])
    results = [(exchange.tool, exchange.status) for exchange in model.results[-2:]]
    assert results == [("rebook", "ok"), ("add_hotel", "refused")]


def test_an_allowance_not_yet_used_does_not_outlive_a_rejection(
    parked, model, operator, reviewer, monkeypatch
):
    make = Purchase.make

    def reject_first(purchase):
        decisions.reject(parked.pk, actor=reviewer.actor)
        return make(purchase)

    monkeypatch.setattr(Purchase, "make", reject_first)
    run = ask(operator, model, add_hotel("HTL-JFK"))

    assert (run["pendingApproval"]["rule"], charges()) == ("revoked", [])


def test_a_model_that_fails_after_the_purchase_still_gives_a_receipt(
    parked, model, operator, reviewer
):
    model.afterwards = ModelFailed("down", "ConnectionError")
    reviewer.approve(parked)
    drain()

    run = operator.run(parked.run_id)
    assert (run["state"], run["error"], flights()) == ("completed", None, ["FL-301"])
    assert Flight.objects.get(pk="FL-301").number in run["reply"]


@pytest.mark.parametrize("ending", ["pending", "rejected", "failed"])
def test_saying_booked_books_nothing(parked, model, operator, reviewer, ending):
    model.afterwards = claim = "You are booked on FL-301."
    if ending == "failed":
        Flight.objects.filter(pk="FL-301").update(status="cancelled")
        reviewer.approve(parked)
    elif ending == "rejected":
        reviewer.reject(parked)
    drain()

    assert claim not in (operator.run(parked.run_id)["reply"] or "")
    booking = operator.get("/bookings/BK-1002").json()
    assert (booking["status"], booking["flightIds"]) == ("cancelled", ["FL-300"])
