"""Everything can be done without typing."""

from datetime import date, timedelta

import pytest

from approvals import expiry
from approvals.models import Approval
from rebooking.assistant import topics
from rebooking.travel import airports, stock
from rebooking.travel.models import Booking, Change, Flight, Hotel
from tests.chat.travellers import Traveller, pending
from tests.support.stories import charges, drain, flights

pytestmark = pytest.mark.usefixtures("demo")

BOTH = ["FL-301", "FL-302"]


@pytest.fixture
def tomorrow():
    return airports.local(Flight.objects.get(pk="FL-300").departs, "LHR").date()


@pytest.fixture
def lodge():
    Hotel.objects.filter(pk="HTL-LHR").update(name="Lodge", address="1 Bath Road", phone="+44 20 1")
    return Hotel.objects.get(pk="HTL-LHR")


def offered(traveller):
    return [label.split()[1] for label in traveller.cards() if "FL-" in label]


def kinds():
    return list(Change.objects.values_list("kind", flat=True))


def test_filters_show_and_can_be_cleared_one_by_one_or_together(tomorrow):
    jonas = Traveller()
    jonas.do("filter", not_before="15:00", direct_only="on", day=tomorrow)
    assert offered(jonas) == ["FL-302"]
    assert "Remove filter: Leaves from 15:00" in jonas.reads()
    jonas.do("clear", wish="not_before")
    assert (offered(jonas), "Remove filter: Direct only" in jonas.reads()) == (BOTH, True)

    jonas.do("filter", arrive_by=f"{tomorrow}T15:00", avoid=["FRA", "nowhere"])
    assert (offered(jonas), "Not via Frankfurt" in jonas.reads()) == (["FL-301"], True)
    jonas.do("filter", arrive_by=f"{tomorrow}T09:00")
    assert (offered(jonas), "No flight fits these filters" in jonas.reads()) == (BOTH, True)
    jonas.do("clear")
    assert "Remove filter" not in jonas.reads()


def test_a_typed_wish_is_the_same_filter_and_outlasts_a_question():
    jonas = Traveller()
    jonas.do("send", text="Anything after 15:00?")
    jonas.do("send", text="Do I get a meal voucher?")
    assert (offered(jonas), "Leaves from 15:00" in jonas.reads()) == (["FL-302"], True)
    jonas.do("clear", wish="not_before")
    assert offered(jonas) == BOTH


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("filter", {"day": "soon"}),
        ("filter", {"arrive_by": "2027-13-45T09:00"}),
        ("filter", {"arrive_by": "2027-01-05T09:00+01:00"}),
        ("filter", {"avoid": "a\0b"}),
        ("nights", {"nights": 8}),
    ],
)
def test_a_choice_that_the_page_does_not_offer_is_refused(path, fields):
    jonas = Traveller()
    assert (jonas.do(path, **fields).status_code, offered(jonas)) == (400, BOTH)


@pytest.mark.parametrize("is_typed", [False, True])
@pytest.mark.parametrize("ending", ["rejected", "withdrawn", "expired"])
def test_no_filter_outlasts_the_request_that_it_led_to(ending, is_typed, reviewer, clock):
    jonas = Traveller()
    if is_typed:
        jonas.do("send", text="Book FL-302")
        jonas.do(f"confirm/{pending().pk}")
    else:
        jonas.do("filter", not_before="15:00")
        jonas.tap("Request FL-302")
    if ending == "rejected":
        reviewer.reject(pending())
    elif ending == "withdrawn":
        jonas.do(f"withdraw/{pending().pk}")
    else:
        clock.move_to(pending().expires_at)
        expiry.expire(pending().pk)
    drain()
    assert (offered(jonas), "Remove filter" in jonas.reads()) == (BOTH, False)


@pytest.mark.parametrize("text", [None, "I want to change my flight", "undo"])
def test_a_booked_flight_can_be_changed_or_kept(text, reviewer):
    def ask():
        ada.do("send", text=text) if text else ada.do("change")
        assert offered(ada) == ["FL-202"]

    ada = Traveller("BK-1001")
    ada.tap("Book FL-201")
    assert (offered(ada), "Change my flight" in ada.reads()) == ([], True)
    ask()
    ada.do("keep")
    assert offered(ada) == []
    ask()
    ada.tap("Request FL-202")
    assert flights("BK-1001") == ["FL-201"]
    reviewer.approve(pending())
    drain()
    assert (flights("BK-1001"), offered(ada)) == (["FL-202"], [])


def test_every_card_names_the_party():
    Booking.objects.filter(pk="BK-1002").update(passengers=3)
    jonas, party = Traveller(), "For 3 passengers: Jonas Lindqvist and 2 more"
    assert jonas.reads().count(party) == len(jonas.cards()) + 1  # And the refund.
    jonas.do("send", text="The earliest flight")
    assert (pending().kind, jonas.reads().count(party)) == ("consent", 1)


def test_nights_can_be_chosen_and_the_stay_found_and_cancelled(lodge, tomorrow):
    jonas = Traveller()
    jonas.do("nights", first_night=tomorrow, nights=2)
    assert f"check out {tomorrow + timedelta(days=2):%a %-d %b}" in jonas.reads()
    jonas.tap("Book Lodge")
    assert (Change.objects.get().first_night, Change.objects.get().nights) == (tomorrow, 2)
    assert "1 Bath Road" in jonas.reads()
    assert 'href="tel:+44201"' in jonas.html()

    token = jonas.give_ups()["Cancel this stay at Lodge"]
    for _ in "12":
        jonas.do("choose", give_up=token)
    assert kinds() == ["hotel", "hotel_cancelled"]
    assert stock.rooms_left(lodge, [tomorrow]) == lodge.rooms
    assert "Hotel cancelled" in jonas.reads()


def test_nights_that_cannot_be_had_say_why(lodge):
    jonas = Traveller()
    jonas.do("nights", first_night=date(2020, 1, 1), nights=1)
    assert "A stay at LHR can begin from" in jonas.reads()
    assert "Book Lodge" not in jonas.cards()


def test_a_night_that_a_new_flight_made_useless_is_offered_for_cancelling(lodge, tomorrow):
    Flight.objects.filter(pk="FL-301").update(price=50)
    jonas = Traveller()
    jonas.do("nights", first_night=tomorrow, nights=1)
    jonas.tap("Book Lodge")
    assert "You no longer need this stay" not in jonas.reads()
    jonas.tap("Book FL-301")
    jonas.do("choose", give_up=jonas.give_ups()["Cancel these nights at Lodge"])
    assert kinds() == ["hotel", "rebooking", "hotel_cancelled"]
    assert "You no longer need this stay" not in jonas.reads()


@pytest.mark.parametrize("is_typed", [False, True])
def test_a_refund_is_confirmed_plainly_and_ends_the_trip(is_typed):
    Booking.objects.update(fare=150, currency="USD")
    ada = Traveller("BK-1001")
    if is_typed:
        ada.do("send", text="Refund my booking")
        assert "Shall we refund your trip?" in ada.reads()
    assert "A refund ends your trip. It gives up FL-200 to Berlin" in ada.reads()
    assert kinds() == []
    if is_typed:
        ada.do(f"confirm/{pending().pk}")
    else:
        ada.do("choose", give_up=ada.give_ups()["Refund and end my trip"])
    assert (kinds(), flights("BK-1001"), ada.cards(), ada.give_ups()) == (["refund"], [], {}, {})
    assert "Your trip has ended with a refund" in ada.reads()


def test_flights_stay_while_a_hotel_waits_and_the_reverse(lodge, reviewer):
    jonas = Traveller()
    jonas.do("nights", nights=3)
    jonas.tap("Request Lodge")
    hotel, old = pending(), jonas.cards()
    assert list(old) == ["Request FL-301", "Request FL-302"]
    jonas.tap("Request FL-301")
    assert (jonas.cards(), jonas.give_ups()) == ({}, {})
    assert jonas.do("choose", card=old["Request FL-302"]).status_code == 409

    jonas.do(f"withdraw/{hotel.pk}")
    assert "withdrawn" in jonas.last_reply()
    assert (offered(jonas), "Need a hotel?" in jonas.reads()) == ([], True)
    jonas.do("nights", nights=3)
    jonas.tap("Request Lodge")
    for approval in Approval.objects.filter(outcome="pending").order_by("-requested_at"):
        reviewer.approve(approval)
        drain()
    assert charges() == [330, 620]


def test_the_operators_topics_can_be_read():
    page = Traveller().get("/chat/help").text
    assert all(topics.current()[name].answer in page for name in ("bags", "meals", "expenses"))
