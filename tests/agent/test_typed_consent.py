"""A traveller who types while a card waits for them."""

import pytest

from agent import runs
from agent.models import Conversation, Run, Status, ToolCall
from approvals.models import Approval, AuditEntry
from tests.support.scripts import add_hotel, rebook
from tests.support.stories import charges, drain


@pytest.fixture
def write(demo):
    conversations = {}

    def send(text, ref="BK-1001", then=drain):
        new = Conversation(agent="rebooking", subject=ref, asks_consent=True)
        run = runs.send(conversations.setdefault(ref, new), text)
        then()
        return Run.objects.get(pk=run.pk)

    return send


@pytest.fixture
def waiting(write, model):
    model.will(rebook("FL-201"))
    run = write("Get me there")
    assert (run.state, charges("BK-1001")) == ("awaiting_traveller", [])
    return run


@pytest.mark.parametrize("text", ["yes", "Yes, please!", "ok thanks", "Go ahead."])
def test_a_plain_yes_confirms_in_the_same_run(waiting, write, text):
    run = write(text)

    assert (run.pk, run.state, charges("BK-1001")) == (waiting.pk, "completed", [180])
    assert AuditEntry.objects.filter(action="consent.given").count() == 1


def test_a_yes_does_not_stand_in_for_a_reviewer(write, model):
    model.will(rebook("FL-301"))
    write("Get me there", "BK-1002")

    assert (write("yes", "BK-1002").state, charges()) == ("pending_approval", [])


def test_a_plain_no_withdraws_without_the_model(waiting, write, model):
    run = write("No thanks")

    assert (run.state, len(model.prompts), charges("BK-1001")) == ("completed", 1, [])
    assert Approval.objects.get().outcome == "withdrawn"


@pytest.mark.parametrize("text", ["Is it direct?", "yes?", "thanks"])
def test_a_question_is_answered_without_the_model_and_the_card_stays(waiting, write, model, text):
    run = write(text)

    assert (run.pk, run.state, charges("BK-1001")) == (waiting.pk, "awaiting_traveller", [])
    assert (len(model.prompts), "FL-201" in run.reply) == (1, True)


@pytest.mark.parametrize("text", ["yes but not today", "mejor el otro"])
def test_anything_else_withdraws_the_card_and_is_answered(waiting, write, model, text):
    model.will("It is a direct flight.")

    run = write(text)

    assert (run.pk, run.state, charges("BK-1001")) == (waiting.pk, "completed", [])
    assert model.prompts[-1].turns[-1].text == text
    assert "It is a direct flight." in run.reply
    assert not ToolCall.objects.filter(status=Status.OPEN).exists()


@pytest.mark.parametrize(("flight", "price"), [("FL-202", 240), ("FL-201", 180)])
def test_the_model_may_then_offer_another_card_or_the_same(waiting, write, model, flight, price):
    model.will(rebook(flight))

    assert write("Hmm, whichever is roomier").state == "awaiting_traveller"
    run = write("yes")

    assert (run.pk, run.state, charges("BK-1001")) == (waiting.pk, "completed", [price])
    assert "withdrawn" not in run.reply


def test_a_yes_typed_before_the_card_existed_is_not_consent(write, model):
    def choose_while_they_type(prompt):
        write("yes", then=lambda: None)
        return rebook("FL-201")

    model.will(choose_while_they_type)

    assert (write("Get me there").state, charges("BK-1001")) == ("awaiting_traveller", [])


def test_a_yes_after_the_deadline_buys_nothing(waiting, write, clock):
    clock.shift(601)

    assert (write("yes").state, charges("BK-1001")) == ("completed", [])
    assert Approval.objects.get().outcome == "expired"


def test_one_yes_covers_both_cards_that_were_shown(write, model):
    model.will([rebook("FL-201"), add_hotel("HTL-BER")])
    write("A flight and a bed")

    assert (write("yes").state, charges("BK-1001")) == ("completed", [180, 120])


def test_the_planner_goes_on_to_the_hotel_after_a_yes(write):
    write("The cheapest flight and a hotel, please")

    assert (write("yes").state, charges("BK-1001")) == ("awaiting_traveller", [180])
    assert (write("yes").state, charges("BK-1001")) == ("completed", [180, 110])
