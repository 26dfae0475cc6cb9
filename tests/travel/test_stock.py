from functools import partial

import pytest

from approvals import decisions, expiry
from approvals.actors import TRAVELLER
from approvals.errors import Unavailable
from approvals.models import Approval
from rebooking.travel.models import Change, Flight, Leg, RoomClaim, SeatClaim
from tests.support.scripts import rebook
from tests.support.stories import at_once, charges, drain, flights, park
from tests.travel.world import (
    book,
    buy,
    cancel,
    cancelled,
    carry_out,
    flight,
    hotel,
    offered,
    request,
    seats_left,
    succeeds,
)

pytestmark = pytest.mark.usefixtures("today")


def crowd(size):
    cancelled("OUT", "LHR-BER", 2)
    refs = [f"B{number}" for number in range(size)]
    for ref in refs:
        book("OUT", ref=ref)
    return refs


def test_fifty_travellers_racing_for_three_seats_get_three():
    refs = crowd(50)
    flight("LAST", "LHR-BER", 5, seats=3)
    allowed = [request("LAST", ref) for ref in refs]

    won = at_once(*(partial(succeeds, carry_out, approval) for approval in allowed))

    assert sum(won) == Change.objects.count() == Leg.objects.filter(flight="LAST").count() == 3
    assert Leg.objects.filter(flight="OUT").count() == 47
    assert seats_left("LAST") == 0


def test_fifty_requests_racing_for_three_seats_hold_three():
    refs = crowd(50)
    flight("LAST", "LHR-BER", 5, seats=3, price=900)

    held = at_once(*(partial(succeeds, request, "LAST", ref) for ref in refs))

    assert sum(held) == Approval.objects.count() == SeatClaim.objects.count() == 3


def test_connections_that_share_a_flight_are_sold_whole_or_not_at_all():
    refs = crowd(16)
    flight("A", "LHR-AMS", 3)
    flight("Z", "LHR-AMS", 4)
    flight("M", "AMS-BER", 7, seats=3)
    allowed = [request(["A+M", "Z+M"][n % 2], ref) for n, ref in enumerate(refs)]

    won = at_once(*(partial(succeeds, carry_out, approval) for approval in allowed))

    assert sum(won) == 3
    assert (seats_left("M"), seats_left("A") + seats_left("Z")) == (0, 15)


@pytest.mark.parametrize("price", [50, 900], ids=["bought", "held"])
def test_a_race_for_two_rooms_gets_two(price):
    refs = crowd(16)
    hotel("INN", "LHR", rooms=2, price=price)

    won = at_once(*(partial(succeeds, buy if price == 50 else request, "INN", r, 1) for r in refs))

    assert sum(won) == RoomClaim.objects.count() == 2


@pytest.fixture
def holding(operator, model):
    """B0 waits for a reviewer with the last seat, which B1 would like too."""
    crowd(2)
    flight("LAST", "LHR-BER", 5, seats=1, price=900)
    flight("OTHER", "LHR-BER", 6, seats=1, price=200)
    approval = park(operator, model, rebook("LAST"), booking="B0")
    assert offered("B1") == ["OTHER"]
    return approval


def test_a_held_seat_is_there_when_the_answer_comes(holding, reviewer):
    with pytest.raises(Unavailable, match="too few seats"):
        request("LAST", "B1")

    reviewer.approve(holding)
    drain()

    assert flights("B0") == ["LAST"]
    assert seats_left("LAST") == 0


@pytest.mark.parametrize("end", ["rejected", "expired", "withdrawn", "edited", "overtaken", "gone"])
def test_any_end_but_a_purchase_frees_the_seat(holding, reviewer, today, end):
    match end:
        case "rejected":
            reviewer.reject(holding)
        case "expired":
            today.move_to(holding.expires_at)
            expiry.expire(holding.pk)
        case "withdrawn":
            decisions.withdraw(holding.pk, actor=TRAVELLER)
        case "edited":
            reviewer.edit(holding, booking_ref="B0", flight_id="OTHER")
            assert seats_left("OTHER") == 0
        case "overtaken":
            buy("OTHER", "B0")
        case "gone":
            reviewer.approve(holding)
            cancel("LAST")
    drain()

    assert seats_left("LAST") == 1
    assert 900 not in charges("B0")


def test_a_new_price_is_asked_for_again_without_losing_the_seat(holding, reviewer):
    reviewer.approve(holding)
    Flight.objects.filter(pk="LAST").update(price=950)
    drain()

    assert SeatClaim.objects.get().approval_id == Approval.objects.get(outcome="pending").pk
