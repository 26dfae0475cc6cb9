from datetime import date

import pytest

from approvals.errors import Unavailable
from rebooking.travel import stays, trips
from rebooking.travel.models import Change, Hotel, RoomClaim
from tests.support.stories import charges
from tests.travel.world import at, book, buy, cancelled, flight, hotel, request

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
