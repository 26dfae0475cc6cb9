"""Stand-ins that refuse what each vendor's server refuses."""

import json
import re
from enum import Enum
from itertools import pairwise

import pytest
from pydantic import BaseModel

from agent.llm import providers, remote
from agent.llm.prompts import Exchange, Prompt, Tool, Turn
from rebooking.telemetry.privacy import is_ours
from tests.support.model_server import Fails, ModelServer, Says
from tests.support.scripts import call, rebook
from tests.support.stories import charges, drain

THINKING = [{"type": "thinking", "thinking": [{"type": "text", "text": "FL-301?"}]}]


@pytest.fixture
def server(settings, monkeypatch):
    monkeypatch.setattr(remote, "_known_needs", {})
    with ModelServer() as started:
        for name, value in started.environment("openai").items():
            setattr(settings, name, value)
        yield started


def assistants(request):
    return [message for message in request["messages"] if message["role"] == "assistant"]


def calls(request):
    return [one for message in assistants(request) for one in message.get("tool_calls", [])]


def has_other_members(request, *allowed):
    members = {name for part in (*request["messages"], *calls(request)) for name in part}
    usual = {"role", "content", "tool_calls", "tool_call_id", "id", "index", "type", "function"}
    return members - usual - set(allowed) and Fails(400, "Extra inputs are not permitted")


def gemini(request):
    for message in assistants(request):
        for first in message.get("tool_calls", [])[:1]:
            signature = first.get("extra_content", {}).get("google", {}).get("thought_signature")
            if signature not in ("c2lnbmVk", "skip_thought_signature_validator"):
                return Fails(400, "Function call is missing a thought_signature.")
    return has_other_members(request, "extra_content")


def deepseek(request):
    if not all(message.get("reasoning_content") for message in assistants(request)):
        return Fails(
            400, "The `reasoning_content` in the thinking mode must be passed back to the API."
        )
    return has_other_members(request, "reasoning_content")


def mistral(request):
    if ("tool", "user") in pairwise(message["role"] for message in request["messages"]):
        return Fails(400, "Unexpected role 'user' after role 'tool'")
    if not all(re.fullmatch("[A-Za-z0-9]{9}", one["id"]) for one in calls(request)):
        return Fails(400, "Tool call id must be a-z, A-Z, 0-9, with a length of 9.")
    return has_other_members(request)


def gpt(request):
    if request.get("tools") and request.get("reasoning_effort") != "none":
        return Fails(
            400,
            "Function tools with reasoning_effort are not supported for gpt-5.6 in "
            "/v1/chat/completions. To use function tools, use /v1/responses or set "
            "reasoning_effort to 'none'.",
        )
    return has_other_members(request)


@pytest.mark.parametrize(
    ("rule", "added", "added_to_calls"),
    [
        (gemini, {}, {"extra_content": {"google": {"thought_signature": "c2lnbmVk"}}}),
        (deepseek, {"reasoning_content": "FL-301,\0 I think \u2708"}, {}),
        (mistral, {"content": THINKING}, {"id": "dnEN4JsJy"}),
        (gpt, {}, {"id": "call_8esnqma7"}),
    ],
)
def test_a_server_gets_its_additions_back_after_a_wait_and_no_other_does(
    demo, server, operator, reviewer, settings, rule, added, added_to_calls
):
    server.rule = rule
    server.will(Says(calls=[rebook("FL-301")], added=added, added_to_calls=added_to_calls))
    run = operator.say("Please help.", "BK-1002")
    drain()
    remote._known_needs.clear()  # As after a restart. The rest of a parked run is only rows.
    asked = operator.run(run)["pendingApproval"]["approvalId"]
    reviewer.post(f"/approvals/{asked}", {"approved": True})
    drain()

    assert (operator.run(run)["state"], charges()) == ("completed", [620])
    last = server.requests[-1]
    assert not rule(last)
    assert assistants(last)[-1].items() >= added.items()
    assert calls(last)[-1].items() >= added_to_calls.items()

    settings.LLM_MODEL, server.rule = "another", has_other_members
    later = operator.say("Please help.", "BK-1002", operator.run(run)["conversationId"])
    drain()
    sent = json.dumps(server.requests[-1])
    assert (operator.run(later)["state"], server.requests[-1]["model"]) == ("completed", "another")
    assert not any(json.dumps(one) in sent for one in (added | added_to_calls).values())


def ask(*tools, turns=()):
    provider = providers.choose(agent=None)
    prompt = Prompt("shop", "Help.", tools, [Turn("user", "Hi"), *turns], "", "1")
    return provider.complete(prompt, 10)


def test_a_need_costs_one_refusal(server):
    server.rule = gpt
    for _ in range(3):
        ask(Tool("find", "", {}))

    assert len(server.requests) == 4


def test_mistral_gets_a_turn_after_a_result_and_its_list_is_read_as_words(server):
    server.rule = mistral
    server.will(Says(added={"content": [*THINKING, {"type": "text", "text": "Hello."}]}))
    looked = Turn("assistant", "", [Exchange("123456789", "find", {}, "Found.", "ok")])

    assert ask(turns=[looked, Turn("user", "And?")]).text == "Hello."


@pytest.mark.parametrize("given", ["", "/", "/chat/completions"])
def test_azure_keeps_its_query_and_gets_its_header(server, settings, given):
    path, query = "/openai/deployments/desk", "?api-version=2024-10-21"
    server.dialects = {f"{path}/chat/completions{query}": server.dialects["/v1/chat/completions"]}
    settings.OPENAI_BASE_URL, settings.OPENAI_API_KEY = server.url + path + given + query, "a-key"

    assert ask().text == server.afterwards
    assert server.headers[0]["api-key"] == "a-key"


def test_openai_gets_names_and_schemas_that_it_allows(server):
    names = ["crm.find", "crm_find", "crm/find", "x" * 70, "x" * 71, "2fa", "bücher"]
    either = {"oneOf": [{"properties": {"ids": {"type": "array"}}}, {"properties": {"q": {}}}]}
    server.will(lambda request: [call(tool["function"]["name"]) for tool in request["tools"]])

    completion = ask(*(Tool(name, "", either) for name in names))

    assert [one.tool for one in completion.calls] == names
    for tool in server.requests[0]["tools"]:
        assert re.fullmatch("[A-Za-z_][A-Za-z0-9_-]{0,63}", tool["function"]["name"])
        properties = {"ids": {"type": "array", "items": {}}, "q": {}}
        assert tool["function"]["parameters"] == {"type": "object", "properties": properties}


class Size(Enum):
    SMALL = "small"


class Box(BaseModel):
    size: Size
    inside: "list[Box]"


class Parcel(BaseModel):
    box: Box
    size: Size | None = None


def test_ollama_gets_references_written_out_and_its_thinking_back(server, settings):
    settings.LLM_PROVIDER = "ollama"
    server.will(Says(calls=[call("send", size="small")], thinking="A small one."))
    added = ask(Tool("send", "", Parcel.model_json_schema())).additions
    ask(turns=[Turn("assistant", "", additions=added)])

    first, second = server.requests
    shown = first["tools"][0]["function"]["parameters"]["properties"]
    assert "$" not in json.dumps(first["tools"])
    assert shown["size"]["enum"] == shown["box"]["properties"]["size"]["enum"] == ["small"]
    assert shown["box"]["properties"]["inside"]["items"] == {"type": "object"}
    assert second["messages"][-1]["thinking"] == "A small one."


def test_a_refusals_reason_goes_to_the_log_alone(demo, server, operator, settings, caplog):
    settings.OPENAI_API_KEY = "a-test-key"
    server.afterwards = Fails(400, "a-test-key may not speak of Okafor")
    run = operator.say("Please help.", "BK-1002")
    drain()

    [record] = [one for one in caplog.records if "Okafor" in one.getMessage()]
    assert not is_ours(record.name)
    assert "a-test-key" not in caplog.text
    error = operator.run(run)["error"]
    assert (record.name in error, "Okafor" in error) == (True, False)


def test_an_operators_own_reasoning_effort_stands_and_gets_advice(demo, server, operator, settings):
    settings.OPENAI_OPTIONS, server.rule = {"reasoning_effort": "high"}, gpt
    run = operator.say("Please help.", "BK-1002")
    drain()

    assert "take it out of OPENAI_OPTIONS" in operator.run(run)["error"]
