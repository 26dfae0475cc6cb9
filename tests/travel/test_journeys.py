from decimal import Decimal

import pytest

from approvals.errors import Unavailable
from rebooking.travel import names, trips
from rebooking.travel.models import Leg
from tests.support.stories import charges, flights
from tests.travel.world import (
    at,
    book,
    buy,
    cancel,
    cancelled,
    delay,
    flight,
    offered,
    request,
    seats_left,
    tool_result,
)

pytestmark = pytest.mark.usefixtures("today")


def status():
    return trips.load("B").status


def test_a_return_flight_is_kept_and_can_still_be_caught():
    cancelled("OUT", "LHR-BER", 2)
    flight("BACK", "BER-LHR", 12)
    book("OUT", "BACK", passengers=3)
    flight("FITS", "LHR-BER", 9, 11.25, price=Decimal("33.33"))
    flight("LATE", "LHR-BER", 9.5, 11.5)
    kept = Leg.objects.get(flight="BACK").pk

    assert offered() == ["FITS"]
    with pytest.raises(Unavailable):
        request("LATE")
    buy("FITS")

    assert flights("B") == ["FITS", "BACK"]
    assert Leg.objects.get(flight="BACK").pk == kept
    assert charges("B") == [Decimal("99.99")]
    assert status() == "rebooked"


def test_a_connection_can_replace_a_direct_flight_and_the_other_way_round():
    cancelled("OUT", "LHR-BER", 2)
    flight("BACK", "BER-LHR", 60)
    book("OUT", "BACK")
    flight("A", "LHR-AMS", 3, price=10)
    flight("B", "AMS-BER", 6, price=20)
    flight("DIRECT", "LHR-BER", 9)

    buy("A+B")
    assert flights("B") == ["A", "B", "BACK"]
    cancel("B")
    assert status() == "cancelled"
    buy("DIRECT")

    assert flights("B") == ["DIRECT", "BACK"]
    assert charges("B") == [30, 100]
    assert (seats_left("A"), seats_left("DIRECT")) == (9, 8)


def test_a_flight_that_is_kept_is_not_paid_for_and_needs_no_new_seat():
    cancelled("FEEDER", "EDI-LHR", 2)
    flight("LONG", "LHR-JFK", 8, 16, price=900, seats=0)
    book("FEEDER", "LONG")
    flight("NEXT", "EDI-LHR", 5, 7.25, price=70)
    flight("TIGHT", "EDI-LHR", 5.5, 7.5)

    assert offered() == ["NEXT+LONG"]
    buy("NEXT+LONG")

    assert charges("B") == [70]
    assert seats_left("LONG") == 0


def test_a_traveller_in_the_air_is_rebooked_from_where_they_land():
    flight("FLYING", "EDI-LHR", -1, 2)
    cancelled("ONWARD", "LHR-JFK", 4)
    book("FLYING", "ONWARD")
    flight("FROM-HOME", "EDI-JFK", 5)
    flight("TOO-SOON", "LHR-JFK", 2.5)
    flight("FITS", "LHR-JFK", 2.75)

    assert offered() == ["FITS"]
    buy("FITS")

    assert flights("B") == ["FLYING", "FITS"]


def test_a_day_trip_that_comes_home_through_a_hub_turns_round_at_its_destination():
    cancelled("OUT", "LHR-BER", 1)
    flight("HOME-1", "BER-FRA", 11)
    flight("HOME-2", "FRA-LHR", 14)
    book("OUT", "HOME-1", "HOME-2")
    flight("TO-HUB", "LHR-FRA", 3)
    flight("TO-BERLIN", "LHR-BER", 8)

    assert offered() == ["TO-BERLIN"]
    buy("TO-BERLIN")
    cancel("TO-BERLIN")
    flight("AGAIN", "LHR-BER", 7)

    assert offered() == ["AGAIN"]


def test_a_journey_moved_close_to_the_next_one_still_ends_where_it_did():
    cancelled("OUT", "LHR-BER", 2)
    flight("ON", "BER-OSL", 50)
    book("OUT", "ON")
    flight("NEXT-DAY", "LHR-BER", 40)
    flight("SPARE", "LHR-BER", 42)
    flight("SKIPS-BERLIN", "LHR-OSL", 41)

    buy("NEXT-DAY")
    cancel("NEXT-DAY")

    assert offered() == ["SPARE"]


def test_both_ways_can_be_rebooked_in_turn():
    cancelled("OUT", "LHR-BER", 2)
    cancelled("BACK", "BER-LHR", 30)
    book("OUT", "BACK")
    flight("OUT-2", "LHR-BER", 24)
    flight("BEFORE-LANDING", "BER-LHR", 25)
    flight("BACK-2", "BER-LHR", 33)

    buy("OUT-2")
    assert offered() == ["BACK-2"]
    buy("BACK-2")

    assert flights("B") == ["OUT-2", "BACK-2"]


def test_last_weeks_cancellation_does_not_hide_todays():
    cancelled("OUT", "LHR-BER", -7 * 24)
    cancelled("BACK", "BER-LHR", 3)
    book("OUT", "BACK")
    flight("HOME", "BER-LHR", 6)

    buy("HOME")

    assert flights("B") == ["OUT", "HOME"]


@pytest.mark.parametrize(
    ("late", "hours", "expected"),
    [
        ("SECOND", 2.9, "confirmed"),
        ("SECOND", 3, "delayed"),
        ("FIRST", 0.25, "confirmed"),
        ("FIRST", 0.5, "broken_connection"),
    ],
)
def test_only_a_disrupted_booking_is_changed_without_a_person(late, hours, expected):
    flight("FIRST", "EDI-LHR", 2, 4)
    flight("SECOND", "LHR-BER", 5)
    book("FIRST", "SECOND")
    flight("OTHER", "EDI-BER", 6, price=1)

    delay(late, hours)

    assert status() == expected
    assert request("OTHER").outcome == ("pending" if expected == "confirmed" else "auto")


def test_a_delay_that_the_new_flight_already_had_is_no_new_disruption():
    cancelled("OUT", "LHR-BER", 2)
    book("OUT")
    flight("LATE", "LHR-BER", 1)
    delay("LATE", 4)

    buy("LATE")
    assert status() == "rebooked"
    delay("LATE", 3)
    assert status() == "delayed"


def test_giving_up_a_delayed_flight_gives_its_seats_back():
    flight("OUT", "LHR-BER", 2, seats=0)
    book("OUT", passengers=2)
    flight("NEW", "LHR-BER", 3, seats=2)
    delay("OUT", 5)

    buy("NEW")

    assert (seats_left("OUT"), seats_left("NEW")) == (2, 0)


def test_the_cabin_is_that_of_the_longest_flight_and_changes_only_on_request():
    flight("FEEDER", "EDI-LHR", 2, 3)
    cancelled("LONG", "LHR-JFK", 5, 13, cabin="business")
    book("FEEDER", "LONG")
    flight("BUSINESS", "LHR-JFK", 7, 15, cabin="business")
    flight("ECONOMY", "LHR-JFK", 6, 14)

    assert offered() == ["FEEDER+BUSINESS"]
    assert offered(any_cabin=True) == ["FEEDER+ECONOMY", "FEEDER+BUSINESS"]
    assert request("FEEDER+ECONOMY").reason == "The cabin changes from business to economy."


def test_a_price_in_another_currency_goes_to_a_person():
    cancelled("OUT", "LHR-BER", 2)
    book("OUT")
    flight("EURO", "LHR-BER", 4, price=5, currency="EUR")

    approval = request("EURO")

    assert (approval.outcome, approval.amount, approval.currency) == ("pending", 5, "EUR")


def test_offers_say_what_they_are(operator, model):
    cancelled("OUT", "LGA-ORD", 8)
    book("OUT", passengers=2)
    flight("SAME", "LGA-ORD", 10, price=Decimal("100.10"))
    flight("NEWARK", "EWR-ORD", 11, price=80)

    found = tool_result(operator, model, "search_alternatives")

    assert [(offer["flight_id"], offer["price"], offer["tags"]) for offer in found["offers"]] == [
        ("SAME", 200.2, ["earliest", "direct"]),
        ("NEWARK", 160, ["cheapest", "direct", "other_airport"]),
    ]


@pytest.mark.parametrize(("departs", "deadline"), [(0.8, at(0.05)), (5, None)])
def test_a_deadline_is_never_later_than_the_flight_can_be_caught(departs, deadline):
    cancelled("OUT", "LHR-BER", 2)
    book("OUT")
    flight("DEAR", "LHR-BER", departs, price=900)

    approval = request("DEAR")

    assert approval.latest == at(departs - 0.75)
    if deadline:
        assert approval.expires_at == deadline
    else:
        assert (approval.expires_at - approval.waiting_since).total_seconds() == 600


@pytest.mark.parametrize(
    ("typed", "stored", "is_same"),
    [
        ("nguyen", "Nguyễn", True),
        ("NGUYE\u0302\u0303N", "Nguyễn", True),
        ("sondergaard", "Søndergaard", True),
        ("SOENDERGAARD", "Søndergaard", True),
        ("YILMAZ", "Yılmaz", True),
        ("İnce", "INCE", True),
        (" o’ brien", "O'Brien", True),
        ("smith jones", "Smith-Jones", True),
        ("Strauss", "Strauß", True),
        ("Smith", "Smith-Jones", False),
        ("-", "'", False),
        ("王", "王", True),
    ],
)
def test_surnames_match_as_people_type_them(typed, stored, is_same):
    assert names.same_surname(typed, stored) == is_same


def test_references_match_whatever_the_case(demo, operator):
    assert operator.get("/bookings/bk-1001").json()["bookingRef"] == "BK-1001"
