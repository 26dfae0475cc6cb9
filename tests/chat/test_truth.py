"""The page says what the records say, whoever changed them."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agent.llm.providers import ModelFailed
from agent.models import Conversation, Message, Run
from approvals.models import Approval
from rebooking.chat import actions
from rebooking.travel.models import Flight
from tests.chat.travellers import Traveller, pending
from tests.support.api import Api
from tests.support.desk import Desk, page_of
from tests.support.scripts import add_hotel, rebook
from tests.support.stories import ask, drain

pytestmark = pytest.mark.usefixtures("demo")

STRANDED = "Your flight to New York is cancelled"


def test_neither_a_models_claim_nor_a_reviewers_note_nor_a_price_is_shown(model, reviewer):
    jonas = Traveller()
    pages = [jonas.reads()]
    model.will(rebook("FL-301"))
    jonas.do("send", text="Get me out")
    Message.objects.filter(speaker="model").update(text="You are booked in the zeppelin for $620.")
    pages.append(jonas.reads())
    jonas.do(f"confirm/{pending().pk}")
    pages.append(jonas.reads())
    reviewer.reject(pending(), note="Suspected fraud")
    drain()
    pages.append(jonas.reads())

    assert Message.objects.filter(speaker="model", text__contains="zeppelin").exists()
    assert "A reviewer declined" in pages[-1]
    for page in pages:
        assert STRANDED in page
        assert not re.search(r"zeppelin|fraud|\$|620|710|limit", page)


def test_what_an_api_client_did_is_shown_but_not_its_conversation(parked, reviewer):
    jonas = Traveller()
    assert "A person is reviewing this" in jonas.reads()
    reviewer.approve(parked)
    assert "Approved. Booking your flight to New York" in jonas.reads()
    drain()
    assert "You are booked to New York" in jonas.reads()
    assert "Flight booked" in jonas.reads()
    assert "Please help." not in jonas.reads()


def test_the_end_of_someone_elses_request_is_shown(parked, reviewer):
    reviewer.reject(parked)
    assert "A reviewer declined FL-301" in Traveller().reads()


def test_staff_reach_the_traveller_from_any_conversation_about_their_booking(parked):
    Message.objects.create(conversation=Conversation.objects.get(), speaker="staff", text="Gate 4")
    assert "Gate 4" in Traveller().reads()
    assert "Gate 4" not in Traveller("BK-1001").reads()


def test_a_new_flight_that_is_cancelled_too_brings_the_cards_back():
    ada = Traveller("BK-1001")
    ada.tap("Book FL-201")
    Flight.objects.filter(pk="FL-201").update(status="cancelled")
    assert "Your flight to Berlin is cancelled" in ada.reads()
    assert "Your new plan has changed: your flight is cancelled" in ada.reads()
    assert "Request FL-202" in ada.cards()


def test_progress_is_specific_and_an_outage_leaves_the_cards(model):
    jonas = Traveller()
    model.will(*[ModelFailed("down", "unavailable")] * 5)
    jonas.post("/chat/send", {"text": "Help"})
    Run.objects.update(due_at=None)
    assert "Checking flights to New York" in jonas.reads()
    Run.objects.update(due_at=Run.objects.get().created_at, waits_for_model=True)
    assert "your message is in a queue" in jonas.reads()

    drain()
    assert Run.objects.get().state == "failed"
    assert "member of staff" in jonas.reads()
    assert "Request FL-301" in jonas.cards()


def test_a_long_history_costs_no_more_queries_and_can_all_be_read(model, operator, reviewer):
    def queries():
        with CaptureQueriesContext(connection) as made:
            assert jonas.get("/", headers={"HX-Request": "true"}).status_code == 200
        return len(made)

    jonas = Traveller()
    jonas.tap("Request FL-301")
    few = queries()
    ask(operator, model, add_hotel("HTL-JFK"))
    ask(operator, model, rebook("FL-302"))
    chat = actions.conversation_of("BK-1002")
    Message.objects.bulk_create(
        Message(conversation=chat, speaker="staff", text=f"Word {n}.") for n in range(100)
    )
    assert queries() == few <= 9
    assert "Word 99." in jonas.reads()
    assert "Word 0." not in jonas.reads()
    assert "Word 0." in jonas.get("/?earlier").text

    for approval in Approval.objects.filter(outcome="pending"):
        reviewer.reject(approval)
    drain()
    assert jonas.cards()
    assert queries() <= 16


def test_both_sides_see_that_a_waiting_flight_has_changed(parked, reviewer):
    def reads():
        return Traveller().reads() + Desk(reviewer).reads(page_of(parked))

    signs = ["It now costs $700", "cancelled too", "would buy nothing"]
    assert [sign in reads() for sign in signs] == [False, False, False]
    Flight.objects.filter(pk="FL-301").update(price=700)
    assert [sign in reads() for sign in signs] == [True, False, False]
    Flight.objects.filter(pk="FL-301").update(status="cancelled")
    assert [sign in reads() for sign in signs] == [False, True, True]


def test_a_ticket_that_failed_is_not_shown_as_booked():
    ada = Traveller("BK-1001")
    ada.tap("Book FL-201")
    assert "You are booked to Berlin" in ada.reads()
    Api("ticketing", "feed").post(f"/changes/{Approval.objects.get().pk}", {"status": "failed"})
    assert "You are booked" not in ada.reads()
    assert "We could not issue the ticket" in ada.reads()
