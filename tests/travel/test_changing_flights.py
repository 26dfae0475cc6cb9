"""A traveller changes a flight that was booked here."""

import pytest

from approvals.errors import Unavailable
from rebooking.travel.models import Flight
from tests.support.rules import check_rules
from tests.support.stories import charges, flights
from tests.travel.world import book, buy, cancelled, flight, order, request, seats_left


@pytest.fixture(autouse=True)
def rebooked(today):
    cancelled("OUT", "LHR-BER", 2)
    book("OUT")
    for hour, name in enumerate("XYZ", 4):
        flight(name, "LHR-BER", hour, price=120)
    buy("X")


def test_a_change_frees_the_seat_and_counts_to_the_limit_in_full():
    order("rebook", flight_id="Y", instead_of="X")

    assert (flights("B"), charges("B"), seats_left("X")) == (["Y"], [120, 120], 9)
    assert request("X", instead_of="Y").rule == "over_limit"
    check_rules()


def test_a_call_must_name_the_flight_that_it_gives_up():
    assert request("Y").rule == "concern"
    buy("Y", instead_of="X")

    with pytest.raises(Unavailable, match="no longer on the flight"):
        request("Z", instead_of="X")


def test_even_free_flights_are_not_changed_without_end():
    Flight.objects.update(price=0)
    buy("Y", instead_of="X")
    buy("Z", instead_of="Y")

    assert (
        request("X", instead_of="Z").reason == "This booking has already been given 3 new flights."
    )
