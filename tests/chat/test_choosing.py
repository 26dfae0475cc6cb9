"""Cards, consent and messages."""

from datetime import timedelta

import pytest
from django.db.models import F

from agent.models import Conversation, Message, Run
from approvals.models import Approval, AuditEntry, Case
from rebooking.travel.models import Change, Flight
from tests.chat.travellers import Traveller, pending
from tests.support.scripts import rebook
from tests.support.stories import at_once, charges, drain, flights

pytestmark = pytest.mark.usefixtures("demo")


def retime(flight_id):
    hour = timedelta(hours=1)
    Flight.objects.filter(pk=flight_id).update(
        departs=F("departs") + hour, arrives=F("arrives") + hour
    )


def add_flights(like, prices):
    """Each leaves ten minutes after the one before."""
    flight = Flight.objects.get(pk=like)
    for number, price in enumerate(prices):
        flight.pk = flight.number = f"XX-{number}"
        flight.departs += timedelta(minutes=10)
        flight.arrives += timedelta(minutes=10)
        flight.price = price
        flight.save()


def test_a_tap_books_without_a_model_and_a_second_tap_adds_nothing(model):
    ada = Traveller("BK-1001")
    card = ada.cards()["Book FL-201"]
    assert [ada.do("choose", card=card, after=0).status_code for _ in "12"] == [302, 302]
    assert (charges("BK-1001"), Run.objects.count(), model.prompts) == ([180], 1, [])


def test_a_hotel_can_be_tapped_and_joins_the_itinerary():
    ada = Traveller("BK-1001")
    ada.tap("Book Berlin Airport Lodge")
    assert Change.objects.get().hotel_id == "HTL-BER"
    assert "1 room · 1 night" in ada.reads()
    # 120 + 240 is over the limit.
    assert set(ada.cards()) == {"Book FL-201", "Request FL-202", "Book Bath Road Lodge"}


def test_a_flight_retimed_since_its_card_was_shown_is_put_to_the_traveller_again():
    ada = Traveller("BK-1001")
    card = ada.cards()["Book FL-201"]
    retime("FL-201")
    ada.do("choose", card=card)
    assert (pending().kind, charges("BK-1001")) == ("consent", [])
    assert "details have changed" in ada.reads()
    assert "11:05" in ada.reads()

    ada.do(f"confirm/{pending().pk}")
    assert charges("BK-1001") == [180]


def test_a_new_fare_alone_does_not_trouble_the_traveller():
    ada = Traveller("BK-1001")
    card = ada.cards()["Book FL-201"]
    Flight.objects.filter(pk="FL-201").update(price=190)
    ada.do("choose", card=card)
    assert charges("BK-1001") == [190]


def test_a_seat_that_has_gone_leaves_the_other_cards():
    ada = Traveller("BK-1001")
    card = ada.cards()["Book FL-201"]
    Flight.objects.filter(pk="FL-201").update(seats=0)
    ada.do("choose", card=card)
    assert charges("BK-1001") == []
    assert "too few seats" in ada.reads()
    assert "Book FL-201" not in ada.cards()
    assert "Book FL-202" in ada.cards()


def test_a_flight_that_needs_no_reviewer_is_among_the_first_three():
    add_flights("FL-302", [700, 700, 250])
    expected = ["Request FL-301", "Request FL-302", "Book XX-2", "Request XX-0"]
    assert list(Traveller().cards())[:4] == expected


def test_a_flight_from_the_same_airport_is_among_the_first_three():
    add_flights("FL-302", [700, 700, 700])
    Flight.objects.exclude(pk__in=["FL-300", "XX-2"]).update(origin="LGW")
    jonas = Traveller()
    assert list(jonas.cards())[:3] == ["Request FL-301", "Request FL-302", "Request XX-2"]
    assert "(LGW), not LHR" in jonas.reads()


def test_a_typed_yes_confirms_the_card():
    ada = Traveller("BK-1001")
    ada.do("send", text="The cheapest")
    assert charges("BK-1001") == []
    ada.do("send", text="Yes please")
    assert charges("BK-1001") == [180]


def test_the_cards_follow_what_was_asked_for():
    add_flights("FL-302", [700])
    jonas = Traveller()
    jonas.do("send", text="What is there after 15:00?")
    assert [label for label in jonas.cards() if "-" in label] == ["Request FL-302", "Request XX-0"]


@pytest.mark.parametrize(("answer", "bought"), [("confirm", [180]), ("withdraw", [])])
def test_the_models_choice_waits_for_the_traveller(model, answer, bought):
    ada = Traveller("BK-1001")
    model.will(rebook("FL-201"))
    ada.do("send", text="Anything will do")
    assert (Run.objects.get().state, charges("BK-1001")) == ("awaiting_traveller", [])
    assert not ada.cards()

    path = f"{answer}/{pending().pk}"
    assert ada.get(f"/chat/{path}").status_code == 302
    assert pending()
    assert [ada.do(path).status_code for _ in "12"] == [302, 302]
    assert (Run.objects.get().state, charges("BK-1001")) == ("completed", bought)
    assert AuditEntry.objects.get(actor="traveller", action__regex="given|withdrawn").detail.address


def test_a_late_confirmation_buys_nothing(model, clock):
    ada = Traveller("BK-1001")
    model.will(rebook("FL-201"))
    ada.do("send", text="Anything will do")
    clock.shift(601)
    assert ada.do(f"confirm/{pending().pk}").status_code == 409
    assert (Approval.objects.get().outcome, charges("BK-1001")) == ("expired", [])


def test_a_reviewers_swap_needs_the_travellers_agreement(reviewer):
    jonas = Traveller()
    jonas.tap("Request FL-301")
    reviewer.edit(pending(), flight_id="FL-302")
    drain()
    assert "A reviewer suggests this instead" in jonas.reads()
    jonas.do(f"confirm/{pending().pk}")
    reviewer.approve(pending())
    drain()
    assert flights() == ["FL-302"]


def test_withdrawing_after_the_approval_says_that_it_is_too_late(reviewer):
    jonas = Traveller()
    jonas.tap("Request FL-301")
    approval = pending()
    reviewer.approve(approval)
    assert jonas.do(f"withdraw/{approval.pk}").status_code == 409
    assert charges() == [620]


def test_every_device_writes_to_one_conversation(model):
    devices = [Traveller() for _ in range(4)]
    at_once(*[lambda d=d: d.post("/chat/send", {"text": f"From {id(d)}"}) for d in devices])
    assert Conversation.objects.count() == 1
    page = Traveller().reads()
    assert all(f"From {id(device)}" in page for device in devices)


def test_a_retry_is_sent_once_and_a_repeat_twice(model):
    jonas, sent = Traveller(), Message.objects.filter(speaker="traveller")
    jonas.do("send", text="Hello", after=0)
    jonas.do("send", text="Hello", after=0)
    jonas.do("send", text="Hello", after=sent.get().pk)
    assert sent.count() == 2


@pytest.mark.parametrize("text", [" \r\n", "y" * 4001, "a\0b"])
def test_a_bad_message_is_refused_and_handed_back(text):
    response = Traveller().do("send", text=text)
    assert response.status_code == 400
    assert f"{text}</textarea>" in response.text
    assert not Message.objects.exists()


def test_messages_are_limited_for_each_booking(model, clock):
    def send(traveller):
        return traveller.post("/chat/send", {"text": "Hello"}).status_code

    jonas = Traveller()
    assert {send(jonas) for _ in range(15)} == {302}
    assert (send(Traveller()), Message.objects.count()) == (429, 15)
    assert send(Traveller("BK-1001")) == jonas.do("person").status_code == 302
    clock.shift(61)
    assert send(jonas) == 302


def test_asking_for_a_person_opens_one_case():
    jonas = Traveller()
    jonas.do("person")
    jonas.do("person")
    assert [cause.why for cause in Case.objects.get(subject="BK-1002").causes.all()] == ["asked"]
    assert "in the queue for a member of staff" in jonas.reads()
