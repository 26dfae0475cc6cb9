"""What is written while a request waits, on the page and over the API."""

import pytest

from agent.models import Message, Run
from approvals import expiry
from approvals.models import Approval, Case
from rebooking.assistant import planner, topics
from rebooking.travel.models import Change, SeatClaim
from tests.chat.travellers import Traveller, pending
from tests.support.desk import Desk, page_of
from tests.support.rules import check_rules
from tests.support.stories import charges, drain, flights

pytestmark = pytest.mark.usefixtures("demo")


@pytest.fixture(params=["page", "API"])
def write(request, operator):
    """FL-301 is with a reviewer. Gives a way to write, which returns what they are then told."""
    if request.param == "page":
        jonas = Traveller()
        jonas.tap("Request FL-301")

        def on_page(text):
            jonas.do("send", text=text)
            return jonas.last_reply()

        return on_page

    first = operator.say("Book the earliest flight", "BK-1002")
    drain()

    def over_api(text):
        assert operator.say(text, conversation=first["conversationId"])["runId"] == first["runId"]
        drain()
        return operator.run(first)["reply"]

    return over_api


def outcomes():
    return dict(Approval.objects.order_by("requested_at").values_list("tool", "outcome"))


def test_questions_are_answered_and_the_request_stands(write, reviewer):
    assert "A reviewer has up to 10 minutes to decide on FL-301" in write(
        "how long will this take?"
    )
    assert (Run.objects.get().topics[0], Case.objects.count()) == ("status", 0)
    assert topics.current()["bags"].answer in write("where is my bag?")
    assert "first write “cancel”" in write("book FL-302")
    assert (Run.objects.get().state, pending().offer_id) == ("pending_approval", "FL-301")

    reviewer.approve(pending())
    drain()
    assert (flights(), charges()) == (["FL-301"], [620])
    assert "You are on FL-301" in Run.objects.get().reply
    check_rules()


def test_asking_for_a_person_opens_a_case_at_once(write):
    assert "We have asked a person" in write("I want a person")
    assert [cause.why for cause in Case.objects.get().causes.all()] == ["asked"]
    assert pending()


@pytest.mark.parametrize("text", ["oops wrong one, please cancel", "cancel the flight", "undo"])
def test_a_plain_cancel_withdraws_and_frees_the_seat(write, text):
    assert "withdrawn" in write(text)
    assert (outcomes(), SeatClaim.objects.count()) == ({"rebook": "withdrawn"}, 0)
    assert Run.objects.get().state == "completed"


@pytest.mark.parametrize(
    ("answers", "outcome"),
    [(["yes"], "withdrawn"), (["no", "yes"], "pending"), (["ok thanks"], "pending")],
)
def test_a_doubt_is_asked_about_and_the_reviewer_is_warned(write, reviewer, answers, outcome):
    assert "Do you want to withdraw it?" in write("oops wrong one")
    assert "oops wrong one" in Desk(reviewer).reads(page_of(pending()))
    for answer in answers:
        write(answer)
    assert outcomes() == {"rebook": outcome}


def test_a_hotel_can_be_had_while_the_flight_waits(write, reviewer):
    told = write("I need a hotel for tonight")
    if Run.objects.get().state == "awaiting_traveller":
        told = write("yes")
    assert (Change.objects.get().hotel_id, pending().tool) == ("HTL-LHR", "rebook")
    assert Change.objects.get().hotel.name in told
    assert "to decide on FL-301" in told

    reviewer.approve(pending())
    drain()
    assert (charges(), Run.objects.get().state) == ([110, 620], "completed")
    check_rules()


def test_cancelling_the_hotel_leaves_the_flight_with_its_reviewer(write):
    write("book a hotel for 3 nights")
    if Run.objects.get().state == "awaiting_traveller":
        write("yes")
    assert outcomes() == {"rebook": "pending", "add_hotel": "pending"}
    assert "withdrawn" in write("cancel the hotel")
    assert outcomes() == {"rebook": "pending", "add_hotel": "withdrawn"}


def test_a_model_is_not_asked_during_the_wait_but_later_reads_what_rules_could_not(
    parked, model, operator, reviewer
):
    asked, conversation = len(model.prompts), operator.run(parked.run_id)["conversationId"]
    for text in ("how long will this take?", "zimmerchen waere nett"):
        operator.say(text, conversation=conversation)
        drain()
    assert "did not understand" in operator.run(parked.run_id)["reply"]
    assert len(model.prompts) == asked

    reviewer.approve(parked)
    drain()
    heard = [turn.text for turn in model.prompts[-1].turns if turn.role == "user"]
    assert heard == ["Please help.", "zimmerchen waere nett"]


def test_a_fault_in_the_answer_does_not_cost_the_request(write, monkeypatch):
    monkeypatch.setattr(planner, "answer", lambda trip, text: 1 / 0)
    assert "Your request stands" in write("how long will this take?")
    assert (Run.objects.get().state, outcomes()) == ("pending_approval", {"rebook": "pending"})


def test_a_cancel_that_follows_a_tap_before_any_worker_read_it_buys_nothing():
    ada = Traveller("BK-1001")
    ada.post("/chat/choose", {"card": ada.cards()["Book FL-201"]})
    ada.do("send", text="oops, cancel")
    assert (charges("BK-1001"), Run.objects.get().state) == ([], "completed")


def test_the_page_can_cancel_what_an_api_client_asked_for(parked):
    jonas = Traveller()
    jonas.do("send", text="please cancel")
    assert outcomes() == {"rebook": "withdrawn"}
    assert "was withdrawn" in jonas.reads()


class TestWithACardOpen:
    @pytest.fixture
    def ada(self):
        traveller = Traveller("BK-1001")
        traveller.do("send", text="The cheapest flight")
        return traveller

    def test_a_question_is_answered_and_the_seat_is_kept(self, ada):
        card = pending()
        ada.do("send", text="Will my bag come with me?")
        assert topics.current()["bags"].answer in ada.last_reply()
        for text in ("ok thanks", "is there anything later?"):
            ada.do("send", text=text)
            assert (pending(), SeatClaim.objects.get().approval_id) == (card, card.pk)
        ada.do("send", text="yes")
        assert charges("BK-1001") == [180]

    def test_another_choice_takes_its_place(self, ada):
        ada.do("send", text="book FL-202")
        assert (pending().offer_id, SeatClaim.objects.get().flight_id) == ("FL-202", "FL-202")

    @pytest.mark.parametrize("text", ["I need a flight", "FL-202"])
    def test_one_yes_is_all_that_a_purchase_takes(self, text):
        ada = Traveller("BK-1001")
        ada.do("send", text=text)
        assert "Say yes" not in ada.reads()
        ada.do("send", text="yes")
        assert len(charges("BK-1001")) == 1


class TestWhileStaffHaveTheConversation:
    def hand_over(self, traveller, reviewer):
        traveller.do("person")
        Desk(reviewer).post(f"cases/{Case.objects.get().pk}/", do="write", text="A wheelchair?")
        assert Message.objects.filter(speaker="staff").count() == 1

    def test_a_yes_goes_to_staff_and_confirms_nothing(self, reviewer):
        ada = Traveller("BK-1001")
        ada.do("send", text="The cheapest flight")
        self.hand_over(ada, reviewer)
        ada.do("send", text="yes please")
        assert (pending().kind, charges("BK-1001")) == ("consent", [])
        assert Case.objects.get().unread_since
        assert not Message.objects.filter(speaker="reply").exists()

    @pytest.mark.parametrize(("text", "bought"), [("please cancel", []), ("can I cancel?", [620])])
    def test_a_plain_cancel_still_stops_the_purchase(self, reviewer, text, bought):
        jonas = Traveller()
        jonas.tap("Request FL-301")
        approval = pending()
        self.hand_over(jonas, reviewer)
        jonas.do("send", text=text)
        assert ("Do you want to withdraw it?" in jonas.reads()) == bool(bought)
        reviewer.approve(approval)
        drain()
        assert (charges(), bool(Case.objects.get().unread_since)) == (bought, True)


def test_an_expiry_after_confirming_says_that_nobody_answered_and_what_follows(clock):
    jonas = Traveller()
    jonas.do("send", text="The earliest flight")
    jonas.do(f"confirm/{pending().pk}")
    clock.move_to(pending().expires_at)
    expiry.expire(pending().pk)
    drain()
    assert "Nobody answered" in jonas.last_reply()
    assert "person" in jonas.last_reply()
    assert "in the queue for a member of staff" in jonas.reads()
    assert "Request FL-301" in jonas.cards()
