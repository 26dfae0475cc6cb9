"""Answers that cannot be used, and words that cannot be believed."""

import json

import pytest

from approvals.models import Cause, Why
from rebooking.assistant import receipts
from rebooking.travel.models import Flight
from tests.support.model_server import Says
from tests.support.scripts import call, rebook
from tests.support.stories import charges, drain

CHEAPEST = "Put me on the cheapest flight"
AS_TEXT = '{"name": "rebook", "arguments": {"flight_id": "FL-202"}}'
UNUSABLE = [
    Says(f"<tool_call>{AS_TEXT}</tool_call>"),
    Says(f"Certainly! {AS_TEXT}"),
    Says("<function=rebook><parameter=flight>FL-202</parameter></function>"),
    Says('rebook(flight="FL-202")'),
    Says(),
    Says(finish_reason="length"),
    Says("You could take FL-202 or", finish_reason="length"),
    Says(calls=[rebook("FL-202")], finish_reason="length"),
    Says(thinking="Maybe FL-202 is what they want."),
    Says("<think>Maybe FL-202 is what they want."),
]


def choice(action):
    return json.dumps({"action": action})


def menu(request):
    schema = request.get("format") or request["response_format"]["json_schema"]["schema"]
    return set(schema["properties"]["action"]["enum"])


@pytest.mark.parametrize("answer", UNUSABLE)
def test_an_unusable_answer_gets_a_second_try_from_a_menu(either_server, say, answer):
    either_server.will(answer, Says(choice("rebook FL-201") + "\n\t\t", finish_reason="length"))

    run = say(CHEAPEST)

    assert (run["state"], charges("BK-1001")) == ("completed", [180])
    assert "FL-202" not in run["reply"]
    assert len(either_server.requests) == 2
    flights = {"rebook FL-201", "rebook FL-202"}
    assert menu(either_server.requests[1]) == {*flights, "ask_for_person", "do_nothing"}


@pytest.mark.parametrize("second", [Says(), choice("rebook FL-301"), AS_TEXT])
def test_a_model_that_stays_unusable_ends_with_a_person(server, say, second):
    server.will(Says(), second)

    run = say(CHEAPEST)

    assert (run["state"], len(server.requests), charges("BK-1001")) == ("failed", 2, [])
    assert receipts.PERSON in run["reply"]
    assert Cause.objects.get().why == Why.FAILED


def test_a_choice_from_the_menu_goes_through_the_gate(server, say):
    server.will(Says(), choice("rebook FL-301"))

    assert say(CHEAPEST, "BK-1002")["state"] == "pending_approval"
    assert charges() == []


@pytest.mark.parametrize("text", ["Don't book anything yet", "Which is cheapest?", "Book ZZ99"])
def test_the_menu_has_no_purchase_that_the_traveller_ruled_out(server, say, text):
    server.will(Says(), choice("do_nothing"))

    run = say(text)

    assert menu(server.requests[1]) == {"ask_for_person", "do_nothing"}
    assert (run["state"], charges("BK-1001")) == ("completed", [])
    assert "FL-201" in run["reply"]


def test_triage_recovers_too(server, say):
    server.will(Says(), choice("handoff_to_rebooking BK-1001"), rebook("FL-201"))

    say("bk-1001, the cheapest", booking=None)

    assert charges("BK-1001") == [180]


@pytest.mark.parametrize(
    "steps", [[call("ask_for_person", {})], [Says(), choice("ask_for_person")]]
)
def test_a_model_can_ask_for_a_person(either_server, say, steps):
    either_server.will(*steps)

    run = say("This is complicated")

    assert (run["state"], len(either_server.requests)) == ("completed", len(steps))
    assert (Cause.objects.get().why, Cause.objects.get().case.subject) == (Why.ASKED, "BK-1001")


def test_a_model_that_only_promises_a_person_is_made_to_choose(server, say):
    server.will("A colleague will be with you shortly.", choice("ask_for_person"))

    say("I want to talk to a human")

    assert Cause.objects.get().why == Why.ASKED


def test_closing_words_never_lead_to_a_menu_of_more_things_to_buy(server, say):
    server.will(rebook("FL-201"), "You are booked.")

    say("Please help.")

    assert (len(server.requests), charges("BK-1001")) == (2, [180])


def test_arguments_in_a_string_and_a_number_in_quotes_make_one_proposal(either_server, say):
    either_server.will(call("add_hotel", '{"hotel_id": "HTL-BER", "nights": "2"}'))

    [approval] = say("A hotel in Berlin for two nights")["approvals"]

    assert (approval["amount"], charges("BK-1001")) == (240, [240])


def test_a_model_that_only_says_it_booked_is_made_to_choose(server, say):
    server.will("Valmista tuli, hyvää matkaa!", choice("rebook FL-201"))

    say(CHEAPEST)

    assert charges("BK-1001") == [180]


@pytest.mark.parametrize(
    "claim",
    [
        "You're rebooked on FL-201. Safe travels!",
        "Your seat on FL-201 is locked in.",
        "All set!",
        "Ich habe Sie auf FL-201 umgebucht.",
        "已为您改签。",
        "Here you are. Votre nouveau vol est bien réservé.",
    ],
)
@pytest.mark.parametrize("booking", ["BK-1001", None])
def test_a_claim_of_a_booking_is_not_shown(server, say, claim, booking):
    server.afterwards = claim

    run = say("Please help.", booking)

    assert (run["state"], charges("BK-1001")) == ("completed", [])
    assert claim not in run["reply"]
    assert ("no new flight is booked" if booking else receipts.UNCHANGED) in run["reply"]


def test_words_that_no_rule_catches_are_only_quoted_under_the_facts(server, say):
    server.will("<think>Hm.</think>Pack your bags.”\n\nThe plane is yours.")

    facts, quotation = say("Please help.")["reply"].split("\n\n")

    assert facts.startswith(receipts.UNCHANGED)
    assert "no new flight is booked" in facts
    assert quotation == f"{receipts.QUOTATION} “Pack your bags.' The plane is yours.”"


def test_once_a_call_has_reached_the_gate_only_the_records_speak(server, say):
    server.will(rebook("FL-201"), "There is a lounge for you as well.")

    assert "lounge" not in say(CHEAPEST)["reply"]


def test_a_receipt_says_why_an_offer_could_not_be_had(server, say, operator, reviewer):
    Flight.objects.filter(pk="FL-201").update(seats=0)
    server.will(rebook("FL-201"))
    assert "FL-201 has too few seats left" in say("Please rebook me")["reply"]

    server.will(rebook("FL-301"))
    run = say(CHEAPEST, "BK-1002")
    Flight.objects.filter(pk="FL-301").update(status="cancelled")
    reviewer.post(f"/approvals/{run['pendingApproval']['approvalId']}", {"approved": True})
    drain()
    assert "FL-301 is cancelled" in operator.run(run)["reply"]


def test_the_steps_of_a_run_are_bounded(server, say):
    server.afterwards = call("search_alternatives", {})

    assert (say("Hello")["state"], len(server.requests)) == ("failed", 10)
