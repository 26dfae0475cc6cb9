"""Spans, metrics and the error matrix, from one real server."""

import json

import httpx

from agent import runs
from agent.models import Conversation, ToolCall
from approvals.models import Approval
from tests.support.model_server import DROPS, INPUT_TOKENS, OUTPUT_TOKENS, Fails
from tests.support.processes import eventually
from tests.support.scripts import add_hotel, call, rebook
from tests.support.stories import charges
from tests.telemetry.rig import (
    BERLIN,
    COUNT,
    DECIDED,
    OUTCOME,
    REQUESTED,
    RESUME,
    RUN,
    WAIT,
    booking,
    without_table,
)

MODEL = "qwen3.5:9b"
CHAT, AGENT = f"chat {MODEL}", "invoke_agent rebooking"
RUNS = "base14.agent.run.count"


def test_one_message_is_one_trace(live):
    ref = booking()
    handoff = call("handoff_to_rebooking", booking_ref=ref)
    run = live.park(handoff, rebook("FL-301"), message=f"{ref}: the earliest flight, please.")
    live.decide(run)
    live.until(run)

    assert live.outline(run) == [
        "POST /runs",
        "  base14.agent.run",
        "    invoke_agent triage",
        "      chat qwen3.5:9b",
        "        POST",
        "    invoke_agent rebooking",
        "      execute_tool lookup_booking",
        "      execute_tool search_alternatives",
        "      chat qwen3.5:9b",
        "        POST",
        "    base14.approval.requested rebook",
        "  base14.agent.resume",
        "    invoke_agent rebooking",
        "      execute_tool rebook",
        "        tools/call rebook",
    ]
    assert live.errors(run) == {}
    [first], [second], [requested] = (live.spans(run, name) for name in (RUN, RESUME, REQUESTED))
    [lookup] = live.spans(run, "execute_tool lookup_booking")
    assert {first.id, lookup.id} <= {span.parent_id for span in live.spans(run, "SELECT")}
    assert first.attributes == second.attributes == {"base14.run.id": run["runId"]}
    assert first.resource["service.name"] == "agent-rebooking"

    decided = live.decided(run)
    eventually(lambda: len(live.otlp.outline(decided.trace_id)) == 2)
    assert live.otlp.outline(decided.trace_id) == ["POST /approvals/{approvalId}", f"  {DECIDED}"]
    assert decided.links == [(first.trace_id, requested.id)]
    assert requested.end < decided.start
    approval = Approval.objects.get(run_id=run["runId"])
    assert approval.trace_id == first.trace_id
    assert requested.attributes == {
        "gen_ai.tool.name": "rebook",
        "base14.run.id": run["runId"],
        "base14.approval.limit": 300,
        "base14.approval.amount": 620,
    }
    assert decided.attributes == {
        **requested.attributes,
        OUTCOME: "approved",
        "base14.approval.wait_seconds": (
            approval.decided_at - approval.waiting_since
        ).total_seconds(),
    }


def test_a_small_call_counts_as_auto_and_has_no_approval_spans(live):
    auto = {"gen_ai.tool.name": "rebook", OUTCOME: "auto"}
    before = live.settled(COUNT, auto)

    run = live.say(rebook("FL-201"), ref=booking(BERLIN))

    assert "      execute_tool rebook" in live.outline(run)
    assert not [line for line in live.outline(run) if "approval" in line or "resume" in line]
    assert live.settled(COUNT, auto) == before + 1
    assert not live.otlp.points(WAIT, auto)


def test_genai_and_mcp_spans_have_their_attributes(live):
    run = live.say(rebook("FL-201"), ref=booking(BERLIN))

    [agent], [tool] = live.spans(run, AGENT), live.spans(run, "execute_tool rebook")
    [served], chat = live.spans(run, "tools/call rebook"), live.spans(run, CHAT)[0]
    assert [s.kind for s in (agent, chat, tool, served)] == [
        "INTERNAL",
        "CLIENT",
        "INTERNAL",
        "SERVER",
    ]
    offered = json.loads(agent.attributes["gen_ai.tool.definitions"])
    assert {"type": "function", "name": "rebook"} in offered
    shared = {"gen_ai.provider.name": "ollama", "gen_ai.conversation.id": run["conversationId"]}
    assert agent.attributes == {
        **shared,
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "rebooking",
        "gen_ai.tool.definitions": json.dumps(offered),
    }
    assert chat.attributes == {
        **shared,
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": MODEL,
        "gen_ai.response.model": MODEL,
        "gen_ai.response.finish_reasons": ["stop"],
        "gen_ai.usage.input_tokens": INPUT_TOKENS,
        "gen_ai.usage.output_tokens": OUTPUT_TOKENS,
        "server.address": "127.0.0.1",
        "server.port": live.model.server_port,
    }
    assert tool.attributes == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "rebook",
        "gen_ai.tool.call.id": str(Approval.objects.get(run_id=run["runId"]).call_id),
        "gen_ai.tool.type": "function",
        "mcp.method.name": "tools/call",
        "mcp.protocol.version": served.attributes["mcp.protocol.version"],
    }


def test_histograms_have_their_units_and_bounds_and_no_metric_has_an_id(live):
    run = live.park(call("made_up_tool", {}), rebook("FL-301"), ref=booking())
    live.decide(run)
    live.until(run)
    live.settled(RUNS)

    mcp = ("s", [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300])
    seconds = [0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 5.12, 10.24, 20.48, 40.96]
    tokens = [1, 4, 16, 64, 256, 1024, 4096, 16384, 65536, 262144, 1048576, 4194304, 16777216]
    for name, expected in {
        WAIT: ("s", [1, 5, 15, 30, 60, 120, 300, 600, 900]),
        "gen_ai.client.operation.duration": ("s", [*seconds, 81.92]),
        "gen_ai.client.token.usage": ("{token}", [*tokens, 67108864]),
        "mcp.client.operation.duration": mcp,
        "mcp.server.operation.duration": mcp,
    }.items():
        point = live.otlp.points(name)[0]
        assert (point.unit, point.data.explicit_bounds) == expected, name
    [output] = live.otlp.points("gen_ai.client.token.usage", {"gen_ai.token.type": "output"})
    assert output.data.sum == OUTPUT_TOKENS * output.value
    labels = str([point.attributes for point in live.otlp.history])
    for absent in (
        "made_up_tool",
        "BK-",
        run["runId"],
        run["conversationId"],
        run["pendingApproval"]["approvalId"],
    ):
        assert absent not in labels


def test_two_approvals_in_one_run_each_have_their_own_pair_of_spans(live):
    ref = booking()
    run = live.park(
        rebook("FL-301"),
        add_hotel("HTL-JFK", nights=2),
        ref=ref,
        message="The earliest flight, and a hotel for two nights.",
    )
    live.decide(run)
    run = live.until(run, "pending_approval")
    live.decide(run, approved=False)
    live.until(run)

    assert [line for line in live.outline(run) if "base14" in line] == [
        "  base14.agent.run",
        "    base14.approval.requested rebook",
        "  base14.agent.resume",
        "    base14.approval.requested add_hotel",
        "  base14.agent.resume",
    ]
    for tool, outcome in (("rebook", "approved"), ("add_hotel", "rejected")):
        [requested] = live.spans(run, f"base14.approval.requested {tool}")
        decided = live.decided(run, f"base14.approval.decided {tool}")
        assert decided.links == [(requested.trace_id, requested.id)]
        assert decided.attributes[OUTCOME] == outcome
    assert charges(ref) == [620]


def test_an_edit_closes_one_request_as_modified_and_opens_another(live):
    run = live.park(rebook("FL-302"), ref=booking(), message="Put me on FL-302.")
    path = f"/approvals/{run['pendingApproval']['approvalId']}/edit"

    live.server.call(live.reviewer, "POST", path, {"arguments": {"flight_id": "FL-301"}})

    assert live.decided(run).attributes[OUTCOME] == "modified"
    eventually(lambda: len(live.spans(run, REQUESTED)) == 2)
    assert [s.attributes["base14.approval.amount"] for s in live.spans(run, REQUESTED)] == [
        710,
        620,
    ]


def test_a_decision_that_loses_or_is_rolled_back_emits_nothing(live):
    run = live.park(rebook("FL-301"), ref=booking())
    before = live.settled(COUNT), live.otlp.total(WAIT)

    with without_table("approvals_auditentry"):
        assert live.decide(run, approved=False).status_code >= 500
    assert live.decide(run).status_code == 200
    assert live.decide(run, approved=False).status_code == 409

    assert live.errors(live.until(run)) == {}
    assert (live.settled(COUNT), live.otlp.total(WAIT)) == (before[0] + 1, before[1] + 1)
    assert live.decided(run).attributes[OUTCOME] == "approved"


def test_a_travellers_confirmation_is_no_approval(live):
    live.model.will(rebook("FL-301"))
    conversation = Conversation(agent="rebooking", asks_consent=True, client=live.operator.user)
    before = live.settled(COUNT)
    run = {"runId": str(runs.send(conversation, "The earliest flight.", subject=booking()).pk)}
    asked = live.until(run, "awaiting_traveller")["approvals"][0]

    path = f"/approvals/{asked['approvalId']}/withdraw"
    assert live.server.call(live.operator, "POST", path, {}).status_code == 200

    live.until(run)
    live.otlp.span(RESUME, {"base14.run.id": run["runId"]})
    named = {span.name for span in live.otlp.spans if run["runId"] in span.attributes.values()}
    assert named == {RUN, RESUME}
    assert live.settled(COUNT) == before


def test_a_run_joins_its_callers_trace(live):
    live.model.will(rebook("FL-201"))
    caller = {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01", "tracestate": "airline=7"}
    body = {"message": "The earliest flight.", "bookingRef": booking(BERLIN)}

    answer = httpx.post(
        f"{live.server.url}/runs", json=body, headers=live.operator.headers | caller
    )

    assert live.trace_id(live.until(answer.json())) == "ab" * 16
    assert live.model.headers[-1]["tracestate"] == "airline=7"


def test_an_unreachable_model_fails_the_run(live):
    before = live.settled(RUNS, {"base14.run.state": "failed"})

    run = live.say(DROPS, ref=booking(), until="failed")

    assert live.errors(run).keys() == {"POST", CHAT, AGENT, RUN}
    [first] = live.spans(run, RUN)
    assert (live.error_log(run).trace_id, live.error_log(run).span_id) == (first.trace_id, first.id)
    assert live.settled(RUNS, {"base14.run.state": "failed"}) == before + 1
    failure = {"error.type": live.errors(run)[CHAT]}
    assert live.otlp.total("gen_ai.client.operation.duration", failure) == 1


def test_a_failure_after_a_decision_is_not_the_reviewers(live):
    run = live.park(rebook("FL-301"), DROPS, ref=booking())

    live.decide(run, approved=False)

    assert live.errors(live.until(run, "failed")).keys() == {"POST", CHAT, AGENT, RESUME}
    decision = live.decided(run).trace_id
    eventually(
        lambda: live.otlp.outline(decision) == ["POST /approvals/{approvalId}", f"  {DECIDED}"]
    )


def test_a_model_that_fails_after_a_purchase_leaves_the_pass_unmarked(live):
    ref = booking(BERLIN)

    run = live.say(rebook("FL-201"), Fails(503), ref=ref, message="A flight and a hotel, please.")

    assert live.errors(run) == {"POST": "503", CHAT: "503", AGENT: "503"}
    assert charges(ref) == [180]


def test_an_unknown_booking_marks_only_the_tool_spans(live):
    failures = {"gen_ai.tool.name": "lookup_booking", "error.type": "tool_error"}

    run = live.say(call("handoff_to_rebooking", booking_ref="BK-9999"), message="It is BK-9999.")
    assert live.errors(run) == {"execute_tool lookup_booking": "tool_error"}

    lookup = call("lookup_booking", booking_ref="BK-9999")  # The model's own travels over MCP.
    run = live.say(call("handoff_to_rebooking", {}), lookup, message="It is BK-9999.")

    assert live.errors(run) == {
        "execute_tool lookup_booking": "tool_error",
        "tools/call lookup_booking": "tool_error",
    }
    assert live.settled("mcp.client.operation.duration", failures) == 2
    assert live.otlp.total("mcp.server.operation.duration", failures) == 1


def test_a_failed_query_marks_itself_and_the_tool_spans(live):
    ref = booking()
    with without_table("travel_roomclaim"):
        run = live.say(ref=ref, message="What is there?")

    assert live.errors(run).keys() == {"SELECT", "execute_tool search_alternatives"}
    [query] = [span for span in live.spans(run, "SELECT") if span.status == "ERROR"]
    assert query.attributes["db.collection.name"] == "travel_hotel"
    assert "travel_roomclaim" in query.attributes["db.query.text"]
    assert query.parent_id == live.spans(run, "execute_tool search_alternatives")[0].id


def test_a_rejection_is_no_error_and_calls_no_tool(live):
    run = live.park(rebook("FL-301"), ref=booking())

    live.decide(run, approved=False)

    assert live.errors(live.until(run)) == {}
    assert live.spans(run, "execute_tool rebook") == live.spans(run, "tools/call rebook") == []
    assert (live.decided(run).status, live.decided(run).attributes[OUTCOME]) == (
        "UNSET",
        "rejected",
    )


def test_a_failure_while_parked_has_a_row_and_a_log_record_but_no_span(live):
    ref = booking()
    run = live.park(rebook("FL-301"), ref=ref)
    trace_id = live.trace_id(run)
    Conversation.objects.filter(pk=run["conversationId"]).update(agent="retired")

    live.decide(run)

    assert live.until(run, "failed")["error"] == "the agent retired is no longer configured"
    assert live.error_log(run).trace_id == trace_id
    assert (Approval.objects.get(run_id=run["runId"]).use, charges(ref)) == ("failed", [])
    assert not ToolCall.objects.filter(message__run=run["runId"], status="open").exists()
    live.trace_id(live.say(rebook("FL-201"), ref=booking(BERLIN)))  # Spans are sent in order.
    assert not [line for line in live.otlp.outline(trace_id) if "!" in line or RESUME in line]
