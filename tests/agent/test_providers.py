import json
from datetime import timedelta
from email.utils import format_datetime

import pytest
from django.utils import timezone

from agent import runner, runs
from agent.llm import interruptible
from agent.models import Conversation, Run
from approvals.models import Case
from tests.support.model_server import DRIPS, DRIPS_HEADERS, DROPS, Fails, Hangs, Raw, Says
from tests.support.scripts import call, rebook
from tests.support.stories import charges, drain

CHEAPEST = "Put me on the cheapest flight"


def test_a_typed_request_takes_one_call(either_server, say):
    either_server.will(rebook("FL-201"))

    assert say(CHEAPEST)["state"] == "completed"

    assert (len(either_server.requests), charges("BK-1001")) == (1, [180])


def test_two_calls_share_their_prefix(either_server, say):
    either_server.will(rebook("FL-201"), "Done.")

    assert say("Please help.")["state"] == "completed"

    first, second = either_server.requests
    assert charges("BK-1001") == [180]
    assert second["messages"][: len(first["messages"])] == first["messages"]
    assert second["tools"] == first["tools"]


def test_a_booking_named_only_in_the_text_takes_two(either_server, say):
    either_server.will(call("handoff_to_rebooking", booking_ref="BK-1001"), rebook("FL-201"))

    say("BK-1001: the cheapest, please", booking=None)

    assert (len(either_server.requests), charges("BK-1001")) == (2, [180])


def test_a_tapped_offer_takes_none(server):
    conversation = Conversation(agent="rebooking", subject="BK-1001", asks_consent=True)
    runs.send(conversation, "This one", preset=rebook("FL-201"))
    drain()

    assert (server.requests, charges("BK-1001")) == ([], [180])


def test_ollama_is_told_its_context_and_not_to_think_or_truncate(server, say, settings):
    settings.OLLAMA_OPTIONS = {"num_thread": 1}
    say("Hello")

    [request] = server.requests
    assert (request["think"], request["truncate"]) == (False, False)
    assert request["options"].items() >= {"num_ctx": 8192, "num_thread": 1}.items()
    search = request["tools"][1]["function"]["parameters"]["properties"]
    assert all("type" in parameter for parameter in search.values())


def test_an_openai_server_gets_the_key_and_a_result_for_each_call(server, say, settings):
    settings.LLM_PROVIDER, settings.OPENAI_API_KEY = "openai", "a-test-key"
    say("Hello")

    assert server.headers[0]["Authorization"] == "Bearer a-test-key"
    *_, made, first, second = server.requests[0]["messages"]
    assert [c["id"] for c in made["tool_calls"]] == [first["tool_call_id"], second["tool_call_id"]]


@pytest.mark.parametrize(
    "fault",
    [
        Fails(500),
        Fails(429),
        Fails(200, after=Says(calls=[rebook("FL-202")])),
        Raw(b"<html>Bad gateway</html>"),
        Raw(b'{"message": [], "choices": []}'),
        DROPS,
    ],
)
def test_a_passing_fault_is_retried_and_no_part_of_it_is_used(either_server, say, fault):
    either_server.will(fault, rebook("FL-201"))

    assert say(CHEAPEST)["state"] == "completed"
    assert charges("BK-1001") == [180]


def test_retries_are_bounded_and_end_with_a_person(server, say):
    server.afterwards = Fails(503)

    run = say(CHEAPEST)

    assert (run["state"], len(server.requests)) == ("failed", 3)
    assert "no new flight is booked" in run["reply"]
    assert Case.objects.get().subject == "BK-1001"


def test_retry_after_is_honoured_unless_the_run_cannot_wait_so_long(server, say, monkeypatch):
    waits = []
    monkeypatch.setattr("agent.llm.interruptible.sleep", waits.append)
    in_a_minute = format_datetime(timezone.now() + timedelta(seconds=61), usegmt=True)
    server.will(*(Fails(429, headers={"Retry-After": after}) for after in ("7", in_a_minute)))
    assert say("Hello")["state"] == "completed"
    assert waits == [7, pytest.approx(45, abs=16)]

    server.will(Fails(429, headers={"Retry-After": "3600"}))
    assert say("Hello")["state"] == "failed"
    assert len(waits) == 2


@pytest.mark.parametrize(
    ("refusal", "advice"),
    [
        (Fails(404, "model 'nope' not found"), "LLM_MODEL"),
        (Fails(400, "smol-plain:latest does not support tools"), "cannot call tools"),
        (Fails(400, "the input length exceeds the context length"), "LLM_CONTEXT_TOKENS"),
        (Fails(401, "Incorrect key for Okafor"), "_API_KEY"),
        (Raw(b"404 page not found", 404), "_BASE_URL"),
    ],
)
def test_a_lasting_fault_says_what_to_do_at_once(either_server, say, refusal, advice):
    either_server.afterwards = refusal

    run = say(CHEAPEST)

    assert (run["state"], len(either_server.requests)) == ("failed", 1)
    assert advice in run["error"]
    assert "Okafor" not in run["error"]


def test_the_planner_stands_in_during_an_outage(server, say, settings):
    settings.LLM_FALLBACK_PROVIDER = "builtin"
    server.afterwards = Fails(503)

    assert say(CHEAPEST)["state"] == "completed"
    assert (charges("BK-1001"), len(server.requests)) == ([180], 3)


def test_a_fallback_can_be_another_model(server, say, settings):
    settings.LLM_FALLBACK_PROVIDER, settings.LLM_FALLBACK_MODEL = "openai", "spare"
    server.will(Fails(404, "model 'nope' not found"), rebook("FL-202"))

    say("Put me on FL-202")

    assert [request["model"] for request in server.requests] == ["qwen3.5:9b", "spare"]
    assert charges("BK-1001") == [240]


def test_a_server_that_hung_is_left_alone_for_a_while(server, say, settings):
    settings.LLM_FALLBACK_PROVIDER, settings.LLM_TIMEOUT_SECONDS = "builtin", 0.2
    server.afterwards = Hangs()

    say(CHEAPEST)
    say(CHEAPEST, "BK-1003")

    assert (charges("BK-1001"), charges("BK-1003")) == ([180], [95])
    assert len(server.requests) <= 1


@pytest.mark.parametrize("hang", [Hangs(), DRIPS, DRIPS_HEADERS])
def test_the_run_timeout_interrupts_a_hung_call(server, say, settings, hang):
    settings.RUN_TIMEOUT_SECONDS = 0.5
    server.afterwards = hang

    assert say(CHEAPEST)["error"] == "the run exceeded RUN_TIMEOUT_SECONDS"


@pytest.mark.parametrize("hang", [Hangs(), DRIPS_HEADERS])
def test_stopping_hands_back_a_run_that_waits_for_its_model(server, operator, hang):
    def stop_while_answering(request):
        interruptible.interrupt()
        return server.released.wait() if isinstance(hang, Hangs) else hang

    server.afterwards = stop_while_answering
    run = Run.objects.get(pk=operator.say(CHEAPEST, "BK-1001")["runId"])
    try:
        runner.run(run.pk, "new")
    finally:
        interruptible.interrupted.clear()

    run.refresh_from_db()
    assert (run.lease, run.finished_at, len(server.requests)) == (None, None, 1)
    server.will(rebook("FL-201"))
    server.afterwards = "Done."
    drain()
    assert charges("BK-1001") == [180]


def test_a_long_conversation_is_trimmed_but_keeps_facts_and_refusals(server, say, reviewer):
    server.will(rebook("FL-301"))
    run = say("Get me out of here", "BK-1002")
    body = {"approved": False, "note": "economy only"}
    reviewer.post(f"/approvals/{run['pendingApproval']['approvalId']}", body)
    drain()
    for number in range(6):
        say(f"Message {number}. " + "Oh dear. " * 400, None, after=run)

    sent = json.dumps(server.requests[-1]["messages"])
    assert len(sent) < 2 * 8192
    assert "Message 0" not in sent
    for kept in ("Message 5", "economy only", "FL-300", "FL-302", "Get me out of here"):
        assert kept in sent
