import pytest

from approvals.errors import Unavailable
from approvals.models import Approval, Case
from rebooking.travel import trips
from rebooking.travel.models import Booking, Change
from tests.support.rules import check_rules
from tests.support.stories import at_once, charges, drain, flights
from tests.travel.world import (
    ask_gate,
    at,
    book,
    buy,
    cancelled,
    carry_out,
    command,
    flight,
    hotel,
    order,
    request,
    seats_left,
    succeeds,
)


@pytest.fixture(autouse=True)
def stranded(today):
    cancelled("OUT", "LHR-BER", 2)
    flight("BACK", "BER-LHR", 72)
    flight("NEXT", "LHR-BER", 5, price=200)
    hotel("HERE", "LHR", price=400)
    book("OUT", "BACK", passengers=2, fare=250, currency="USD")


def test_a_refund_ends_the_trip_and_frees_what_it_had_or_held(operator):
    waiting = [request("NEXT"), request("HERE", nights=1)]

    order("refund_booking")

    booking = operator.get("/bookings/B").json()
    assert (booking["status"], booking["flightIds"], charges("B")) == ("refunded", [], [250])
    assert (seats_left("BACK"), seats_left("NEXT")) == (11, 9)
    assert {Approval.objects.get(pk=one.pk).outcome for one in waiting} == {"withdrawn"}
    [line] = operator.get("/changes").json()
    assert (line["kind"], line["oldFlightIds"], line["amount"]) == ("refund", ["OUT", "BACK"], 250)
    for again in (lambda: request("NEXT"), lambda: request("HERE", nights=1), refund):
        with pytest.raises(Unavailable, match="has been refunded"):
            again()
    check_rules()


def refund():
    return ask_gate("refund_booking")


def test_of_two_refunds_and_a_flight_at_once_one_is_made(use_policy):
    use_policy("[limit]\namount = 2000")
    rivals = [refund(), refund(), request("NEXT")]

    won = at_once(*(lambda one=one: succeeds(carry_out, one) for one in rivals))

    assert sum(won) == Change.objects.count() == 1


def test_without_a_fare_a_person_decides_and_ticketing_works_out_the_sum(operator, reviewer):
    Booking.objects.update(fare=None, currency="")
    approval = order("refund_booking")
    assert approval.rule == "unpriced"

    reviewer.approve(approval)
    drain()

    assert [(one["kind"], one["amount"]) for one in operator.get("/changes").json()] == [
        ("refund", None)
    ]
    assert operator.get("/bookings/B").json()["status"] == "refunded"
    assert not Case.objects.exists()


def test_a_person_decides_unless_the_whole_fare_is_plainly_owed(today, use_policy):
    flight("IN", "CPH-LHR", -3)
    book("IN", "OUT", ref="FLOWN", fare=1, currency="USD")
    book("NEXT", ref="FINE", fare=1, currency="USD")
    book("OUT", ref="MOVED", fare=1, currency="USD")
    buy("NEXT", "MOVED")

    for ref in ("FLOWN", "FINE", "MOVED"):
        assert ask_gate("refund_booking", ref).rule == "concern"
    use_policy('[tools.rebook]\neffect = "spend"\nreview = "over_limit"', packaged_tools=False)
    assert refund().rule == "unlisted"


def test_an_import_does_not_revive_it_but_its_reference_can_pass_on(tmp_path, today):
    def load(row):
        header = "booking_ref,surname,given_name,email,passengers,flight_ids"
        (tmp_path / "b.csv").write_text(f"{header}\n{row}\n")
        return command("import_bookings", tmp_path / "b.csv")

    Booking.objects.update(needs="Wheelchair", priority=3)
    carry_out(refund())
    for ids in ("OUT BACK", "NEXT BACK", "NEXT"):
        assert "Refunded here, so given no flights: B." in load(f"B,Okafor,,,2,{ids}")
        assert (flights("B"), trips.load("B").status) == ([], "refunded")

    today.move_to(at(1))
    load("B,Moreau,,,1,NEXT")

    new = trips.load("B")
    assert (new.status, new.booking.fare, new.booking.needs, new.booking.priority) == (
        ("confirmed", None, "", 0)
    )
    assert trips.load("B (earlier 1)").status == "refunded"
