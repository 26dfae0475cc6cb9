"""A traveller who types while a reviewer has their request."""

import pytest

from approvals.models import Approval
from tests.chat.travellers import Traveller, pending
from tests.support.desk import Desk
from tests.support.stories import charges, drain


@pytest.fixture
def jonas(demo):
    traveller = Traveller()
    traveller.tap("Request FL-301")
    return traveller


@pytest.mark.parametrize("text", ["oops wrong one, please cancel", "Don't book it!", "cancel that"])
def test_a_plain_cancel_withdraws_the_request(jonas, reviewer, text):
    approval = pending()
    jonas.do("send", text=text)
    reviewer.approve(approval)
    drain()

    assert (Approval.objects.get().outcome, charges()) == ("withdrawn", [])
    assert "Request FL-301" in jonas.cards()


def test_it_holds_against_an_approval_that_came_before_any_worker_read_it(jonas, reviewer):
    jonas.post("/chat/send", {"text": "please cancel"})
    reviewer.approve(pending())
    drain()

    assert (Approval.objects.get().outcome, charges()) == ("withdrawn", [])


def test_anything_less_plain_keeps_the_request_and_asks(jonas, reviewer):
    assert "Do you want to withdraw it?" not in jonas.reads()
    for text in ("please don't cancel", "Can I cancel?", "If it is slow, cancel", "cancel the bag"):
        jonas.do("send", text=text)
    assert "Do you want to withdraw it?" in jonas.reads()

    reviewer.approve(pending())
    drain()
    assert charges() == [620]


def test_asking_for_a_person_does_not_wait_for_the_review(jonas, reviewer):
    jonas.do("send", text="I want a person")
    assert "Asked for a person" in Desk(reviewer).reads("cases/")
    assert pending()
