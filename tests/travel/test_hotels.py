from datetime import date

import pytest

from approvals.errors import Unavailable
from rebooking.travel import stays, stock, trips
from rebooking.travel.models import Change, Hotel, RoomClaim
from tests.support.rules import check_rules
from tests.support.stories import charges
from tests.travel.world import (
    ask_gate,
    at,
    book,
    buy,
    cancelled,
    carry_out,
    flight,
    hotel,
    order,
    request,
    succeeds,
)

pytestmark = pytest.mark.usefixtures("today")


def listed(ref="B"):
    return [(stay.hotel.id, stay.nights[0].day) for stay in stays.available(trips.load(ref))]


@pytest.fixture
def stranded(today):
    """Three people in Los Angeles on the evening of the 13th, which is the 14th in UTC."""
    cancelled("OUT", "LAX-SYD", "2030-03-13T23:30-07:00", "2030-03-15T08:30+11:00")
    book("OUT", passengers=3)
    hotel("HERE", "LAX", rooms=3, price=40)
    hotel("THERE", "SYD")
    hotel("ELSEWHERE", "BER")


def test_a_stay_is_on_the_journey_for_the_local_nights(stranded):
    assert listed() == [("HERE", 13), ("THERE", 15)]
    with pytest.raises(Unavailable, match="not at an airport on this journey"):
        request("ELSEWHERE", nights=1)

    buy("HERE", nights=2)

    assert charges("B") == [40 * 2 * 2]
    assert sorted(RoomClaim.objects.values_list("night", "rooms")) == [
        (date(2030, 3, 13), 2),
        (date(2030, 3, 14), 2),
    ]


@pytest.mark.parametrize(("hour", "night"), [("01:00", 13), ("04:59", 13), ("05:00", 14)])
def test_the_small_hours_belong_to_the_night_before(stranded, today, hour, night):
    today.move_to(at(f"2030-03-14T{hour}-07:00"))

    assert listed()[0] == ("HERE", night)


def test_a_night_is_not_bought_twice_but_the_next_can_be(stranded, today):
    hotel("NEXT-DOOR", "LAX", price=41)
    buy("HERE", nights=1)

    for name, nights in (("HERE", 1), ("HERE", 2), ("NEXT-DOOR", 1)):
        with pytest.raises(Unavailable, match="already has a hotel"):
            request(name, nights=nights)
    today.move_to(at(24))
    buy("HERE", nights=1)

    assert [change.first_night.day for change in Change.objects.all()] == [13, 14]


def test_rooms_are_counted_night_by_night(stranded, today):
    book("OUT", ref="C", passengers=4)
    buy("HERE", nights=1)

    assert listed("C") == [("THERE", 15)]
    today.move_to(at(24))
    assert listed("C") == [("HERE", 14), ("THERE", 15)]


def test_a_rejected_stay_frees_its_rooms(stranded, reviewer):
    book("OUT", ref="C", passengers=4)
    approval = request("HERE", nights=7)
    assert listed("C") == [("THERE", 15)]

    reviewer.reject(approval)

    assert listed("C") == [("HERE", 13), ("THERE", 15)]


def test_after_rebooking_the_wait_is_covered_and_no_more(stranded):
    flight("NEXT", "LAX-SYD", "2030-03-14T22:00-07:00", "2030-03-16T07:00+11:00", price=1)
    buy("NEXT")
    Hotel.objects.update(rooms=9)

    assert listed() == [("HERE", 13), ("THERE", 16)]
    assert request("HERE", nights=2).reason == "The stay runs past the departure of NEXT."
    assert request("HERE", nights=1).outcome == "auto"


def test_a_hotel_that_no_flight_reaches_in_time_goes_to_a_person(stranded, reviewer):
    flight("NEXT", "LAX-SYD", "2030-03-14T22:00-07:00", "2030-03-16T07:00+11:00", price=1)
    Hotel.objects.update(price=1)
    too_late = request("THERE", nights=1)
    assert (too_late.outcome, too_late.rule) == ("pending", "concern")

    flight("SOON", "LAX-SYD", "2030-03-13T23:50-07:00", "2030-03-15T09:00+11:00", price=1)
    assert request("THERE", nights=1).outcome == "auto"


def test_a_longer_wait_gets_its_further_nights_even_one_bought_at_the_far_end(stranded):
    flight("SOON", "LAX-SYD", "2030-03-13T23:50-07:00", "2030-03-15T09:00+11:00", price=1)
    flight("LATE", "LAX-SYD", "2030-03-16T22:00-07:00", "2030-03-18T07:00+11:00", price=1)
    Hotel.objects.update(price=1)
    buy("THERE", nights=1)
    buy("LATE")

    buy("HERE", nights=1)
    buy("HERE", nights=2)

    stayed = [(one.hotel_id, one.first_night.day) for one in Change.objects.exclude(hotel=None)]
    assert stayed == [("THERE", 15), ("HERE", 13), ("HERE", 14)]
    assert listed() == [("THERE", 18)]
    with pytest.raises(Unavailable, match="already has a hotel"):
        request("HERE", nights=1)


def test_tonights_wait_comes_before_a_cancelled_return():
    cancelled("OUT", "LHR-BER", 10)
    cancelled("BACK", "BER-LHR", 24 * 3)
    book("OUT", "BACK")
    flight("TOMORROW", "LHR-BER", 26)
    hotel("HERE", "LHR")
    buy("TOMORROW")

    assert listed() == [("HERE", 14)]


def test_a_hotel_for_an_undisrupted_booking_goes_to_a_person():
    flight("OUT", "LHR-BER", 2)
    book("OUT")
    hotel("THERE", "BER")

    assert request("THERE", nights=1).reason == "This booking is not disrupted."


@pytest.fixture
def tomorrow(today):
    """It is the evening of the 14th, and the cancelled flight was to leave at 06:30 on the 15th."""
    today.move_to(at(14))
    cancelled("OUT", "LHR-BER", 24.5)
    book("OUT", passengers=3)
    hotel("HERE", "LHR", price=10)
    flight("SOON", "LHR-BER", 28, price=1)
    flight("LATER", "LHR-BER", 24 * 3 + 4, price=1)


def wished(**wishes):
    [stay] = stays.wished(trips.load("B"), stays.Wishes(**wishes))
    return stay


def test_someone_stuck_tonight_gets_tonight_and_no_night_after_leaving(tomorrow, today):
    assert listed() == [("HERE", 14)]
    buy("SOON")
    assert listed() == [("HERE", 14)]

    today.move_to(at(24))

    assert listed() == []
    with pytest.raises(Unavailable, match="leaves LHR on Fri 15 Mar"):
        wished()


def test_a_stay_has_the_nights_and_rooms_that_were_asked_for(tomorrow):
    with pytest.raises(Unavailable, match="No flight on from LHR is booked"):
        wished(until_flight=True)
    buy("LATER")
    assert [night.day for night in wished(until_flight=True).nights] == [14, 15, 16]
    with pytest.raises(Unavailable, match="can begin from Thu 14 Mar"):
        wished(first_night=date(2030, 3, 13))

    stay = wished(first_night=date(2030, 3, 15), until_flight=True, rooms=1)
    order("add_hotel", **stay.arguments)

    booked = RoomClaim.objects.order_by("night").values_list("night__day", "rooms")
    assert list(booked) == [(15, 1), (16, 1)]
    assert request("HERE", nights=1, rooms=3).reason == "A party of 3 needs 2 rooms, not 3."
    assert request("HERE", nights=1, rooms=2).outcome == "auto"


def test_a_longer_stay_is_listed_only_where_every_night_has_room(tomorrow):
    book("OUT", ref="C", passengers=8)
    buy("HERE", "C", nights=1, first_night="2030-03-15")

    assert wished().hotel.id == "HERE"
    with pytest.raises(Unavailable, match="has room"):
        wished(nights=2)


def test_nights_that_a_new_flight_makes_useless_can_be_cancelled_once(tomorrow, operator):
    buy("HERE", nights=3)
    assert stays.useless(trips.load("B")) == []
    buy("SOON")
    [useless] = stays.useless(trips.load("B"))
    twin = ask_gate("cancel_hotel", **useless.arguments)

    order("cancel_hotel", **useless.arguments)

    assert not succeeds(carry_out, twin)
    assert [night.day for stay in trips.load("B").stays for night in stay.dates] == [14]
    left = [stock.rooms_left(Hotel.objects.get(), [date(2030, 3, day)]) for day in (14, 15, 16)]
    assert left == [3, 5, 5]
    line = operator.get("/changes").json()[-1]
    assert (line["kind"], line["firstNight"], line["nights"], line["rooms"], line["amount"]) == (
        ("hotel_cancelled", "2030-03-15", 2, 2, 0)
    )
    check_rules()


def test_a_cancelled_night_can_be_bought_again_but_not_past_the_limit(tomorrow, operator):
    Hotel.objects.update(price=60)
    for _ in range(2):
        buy("HERE", nights=1)
        carry_out(ask_gate("cancel_hotel", hotel_id="HERE"))

    assert operator.get("/bookings/B").json()["hotelIds"] == []
    assert request("HERE", nights=1).rule == "over_limit"
    with pytest.raises(Unavailable, match="no such stay"):
        ask_gate("cancel_hotel", hotel_id="HERE")


def test_nights_that_have_passed_are_not_cancelled(tomorrow, today):
    buy("HERE", nights=3)
    today.move_to(at(30))

    carry_out(ask_gate("cancel_hotel", hotel_id="HERE"))

    assert [night.day for stay in trips.load("B").stays for night in stay.dates] == [14]
