"""A seat that a recovery plan holds for a traveller who did not ask for it."""

import pytest

from rebooking.travel.models import Booking
from tests.chat.travellers import Traveller, pending
from tests.storm.stories import clear, settle, small_storm
from tests.support.stories import flights


@pytest.mark.parametrize(
    ("text", "on"), [(None, "EARLY"), ("yes please", "EARLY"), ("ok thanks", "X"), ("no", "X")]
)
def test_it_is_accepted_with_one_tap_or_a_plain_yes(supervisor, text, on):
    small_storm("A")
    clear(supervisor, "offer")
    traveller = Traveller("A", Booking.objects.get().surname)
    assert "We are holding this flight for you" in traveller.reads()
    assert "reviewer" not in traveller.reads()

    traveller.do("send", text=text) if text else traveller.do(f"confirm/{pending().pk}")
    settle()
    assert flights("A") == [on]
    assert ("Book EARLY" in traveller.cards()) == (text == "no")


def test_whoever_got_no_seat_is_told_of_the_waiting_list(supervisor):
    small_storm("A", "B", seats=1)
    clear(supervisor)
    pages = [Traveller(one.ref, one.surname).reads() for one in Booking.objects.all()]
    assert sorted("You are on the waiting list" in page for page in pages) == [False, True]
