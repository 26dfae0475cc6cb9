from functools import partial

import pytest

from agent.models import Conversation, Message, Run
from tests.support.api import Api
from tests.support.scripts import call, rebook
from tests.support.stories import ask, at_once, charges, drain

pytestmark = pytest.mark.usefixtures("demo")


def heard(model):
    return [turn.text for turn in model.prompts[-1].turns if turn.role == "user"]


def test_a_follow_up_continues_the_conversation(model, operator):
    first = ask(operator, model, "Which one?", booking="BK-1001")

    model.will(rebook("FL-202"))
    second = operator.say("The later one", conversation=first["conversationId"])
    drain()

    assert second["runId"] != first["runId"]
    assert (heard(model), charges("BK-1001")) == (["Please help.", "The later one"], [240])


def test_a_message_to_a_parked_run_joins_it_and_is_answered(parked, model, operator, reviewer):
    conversation = operator.run(parked.run_id)["conversationId"]

    joined = operator.say("Please hurry", conversation=conversation)
    drain()

    run = operator.run(joined)
    assert (run["runId"], run["state"]) == (str(parked.run_id), "pending_approval")
    assert run["reply"]
    reviewer.approve(parked)
    drain()
    said = Message.objects.filter(run=parked.run_id, speaker="traveller").order_by("pk")
    assert ([message.text for message in said], charges()) == (
        ["Please help.", "Please hurry"],
        [620],
    )


def test_a_message_that_comes_while_the_model_thinks_is_answered(model, operator):
    def interrupted(prompt):
        operator.say("The later one", conversation=prompt.conversation_id)
        return "Which one?"

    run = ask(operator, model, interrupted, rebook("FL-202"), booking="BK-1001")

    assert (run["state"], Run.objects.count(), charges("BK-1001")) == ("completed", 1, [240])


def test_messages_at_once_share_one_run(model, operator):
    conversation = ask(operator, model)["conversationId"]

    sent = at_once(*[partial(operator.say, "Hello?", conversation=conversation)] * 6)

    assert len({run["runId"] for run in sent}) == 1
    assert Message.objects.filter(text="Hello?").count() == 6


def test_a_conversation_keeps_to_its_booking_and_its_client(model, operator):
    run = ask(operator, model)
    body = {"message": "And this one", "conversationId": run["conversationId"]}

    assert operator.post("/runs", {**body, "bookingRef": "BK-1001"}).status_code == 409
    assert Api("other", "client").post("/runs", body).status_code == 404
    assert operator.post("/runs", {**body, "bookingRef": "bk-1002"}).status_code == 202


def test_a_booking_is_reached_only_if_the_traveller_named_it(model, operator):
    lookups = [call("lookup_booking", booking_ref=ref) for ref in ("BK-1003", "BK-100", "BK-1001")]
    model.will(call("handoff_to_rebooking", {}), *lookups, lookups[0])

    operator.say("It is bk-1001, I think.")
    drain()

    statuses = [call.status for call in model.results if call.tool == "lookup_booking"]
    assert statuses == ["refused", "refused", "ok", "refused"]
    assert Conversation.objects.get().subject == "BK-1001"


class TestIdempotencyKey:
    def send(self, user, message="The cheapest"):
        body = {"message": message, "bookingRef": "BK-1001"}
        return user.post("/runs", body, **{"Idempotency-Key": "k1"})

    def test_repeats_get_the_first_run(self, operator):
        answers = at_once(*[partial(self.send, operator)] * 6)

        assert {answer.status_code for answer in answers} == {202}
        assert {answer.json()["runId"] for answer in answers} == {str(Run.objects.get().pk)}

    def test_it_cannot_be_reused_for_another_message(self, operator):
        self.send(operator)

        assert self.send(operator, "The earliest").status_code == 409

    def test_it_is_each_clients_own(self, operator):
        self.send(operator)
        self.send(Api("other", "client"))

        assert Run.objects.count() == 2
