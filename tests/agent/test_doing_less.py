"""A plain rebooking is one model call, and a run is leased in the commit that starts it."""

from uuid import UUID

import pytest

from agent import leases, runs
from agent.models import Run
from approvals.background import dispatch
from tests.support.processes import eventually
from tests.support.scripts import add_hotel, rebook
from tests.support.stories import charges, drain

pytestmark = pytest.mark.usefixtures("demo")


@pytest.mark.parametrize(
    "text",
    [
        "My flight was cancelled. The earliest, please.",
        "The cheapest flight, please",  # The rules would have chosen FL-201.
        "Please rebook me, as I have to be at a wedding and I am the best man",
    ],
)
def test_a_served_request_needs_no_closing_call(say, model, text):
    model.will(rebook("FL-202"))

    assert (say(text)["state"], len(charges("BK-1001")), len(model.prompts)) == ("completed", 1, 1)


def test_no_model_is_asked_after_an_approval(say, model, operator, reviewer):
    model.will(rebook("FL-301"))
    run = say("The earliest, please.", "BK-1002")
    reviewer.post(f"/approvals/{run['pendingApproval']['approvalId']}", {"approved": True})
    drain()

    assert (operator.run(run)["state"], charges(), len(model.prompts)) == ("completed", [620], 1)


@pytest.mark.parametrize(
    "text",
    [
        "The earliest flight and a hotel, please",
        "The earliest flight please, and something to lay my head on overnight",
        "FL-201 et une chambre pour dormir",
    ],
)
def test_the_model_is_asked_again_if_more_may_be_wanted(say, model, text):
    model.will(rebook("FL-201"), add_hotel("HTL-BER"))

    assert [approval["tool"] for approval in say(text)["approvals"]] == ["rebook", "add_hotel"]


class TestALeaseTakenInAdvance:
    @pytest.fixture(autouse=True)
    def no_thread_starts_it(self, monkeypatch):
        monkeypatch.setattr(dispatch, "has_room", lambda lane: True)
        yield
        leases.hand_back_unstarted()

    def test_is_handed_back_with_nothing_charged(self, operator):
        operator.say("The cheapest flight, please", "BK-1001")

        eventually(lambda: Run.objects.get().lease is None)
        run = Run.objects.get()
        assert (run.passes, run.lost_leases, run.worked_seconds) == (0, 0, 0)
        drain()
        assert charges("BK-1001") == [180]

    def test_counts_towards_the_backlog(self, operator, settings, monkeypatch):
        monkeypatch.setattr(leases, "UNSTARTED_SECONDS", 60)
        settings.MAX_QUEUED_RUNS = 1
        first = operator.say("Hello", "BK-1001")
        another = {"message": "Hello", "bookingRef": "BK-1002"}

        assert Run.objects.get().lease
        assert operator.post("/runs", another).status_code == 429
        runs.advance(UUID(first["runId"]))
        assert Run.objects.get().state == "completed"

    def test_misses_no_message_sent_before_its_pass(self, operator, model, monkeypatch):
        monkeypatch.setattr(leases, "UNSTARTED_SECONDS", 60)
        first = operator.say("Hello", "BK-1001")
        operator.say("Are you there?", "BK-1001", first["conversationId"])

        runs.advance(UUID(first["runId"]))
        drain()

        assert Run.objects.get().state == "completed"
        assert "Are you there?" in [turn.text for turn in model.prompts[-1].turns]
