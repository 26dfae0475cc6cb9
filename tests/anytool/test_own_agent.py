"""Programs that run elsewhere, and ask the gate over HTTP."""

import os
import subprocess
import sys
from functools import partial

import httpx
import pytest

from approvals import audit, sweeper
from approvals.audit import chain
from approvals.models import Approval, Budget, Cause
from tests.support import manual
from tests.support.api import Api
from tests.support.otlp import Receiver
from tests.support.processes import eventually
from tests.support.stories import at_once

[POLICY] = manual.blocks("own-agent.md", "toml")


def call(amount, tool="pay_invoice", subject="INV-1", arguments=None, **quote):
    quote = {"amount": amount, "currency": "USD", **quote}
    return {"tool": tool, "arguments": arguments or {"n": 1}, "subject": subject, "quote": quote}


class Program(Api):
    def ask(self, body, **headers):
        response = self.post("/gate/requests", body, **headers)
        assert response.status_code == 201, response.content
        return response.json()

    def look(self, asked):
        return self.get(f"/gate/requests/{asked['requestId']}")

    def claim(self, asked, body):
        return self.post(f"/gate/requests/{asked['requestId']}/claim", body)

    def report(self, asked, status):
        return self.post(f"/gate/requests/{asked['requestId']}/result", {"status": status})


@pytest.fixture
def program(declare):
    declare(POLICY)
    return Program("payments", "client")


def row(asked):
    return Approval.objects.get(pk=asked["approvalId"])


def test_an_approved_call_is_claimed_once_and_reported(program, reviewer):
    asked = program.ask(call(620))
    assert (asked["outcome"], asked["agent"]) == ("pending", "client:payments")
    assert program.claim(asked, call(620)).status_code == 409
    assert program.report(asked, "done").status_code == 409
    reviewer.approve(row(asked))
    for other in (call(620, tool="x"), call(620, subject="x"), call(620, arguments={"n": 2})):
        assert program.claim(asked, other).status_code == 409

    claims = at_once(*[partial(program.claim, asked, call(600))] * 4)
    reports = [program.report(asked, status) for status in ("done", "done", "failed")]

    assert sorted(claim.status_code for claim in claims) == [200, 409, 409, 409]
    assert not any("Retry-After" in claim for claim in claims)
    assert [report.status_code for report in reports] == [200, 200, 409]
    assert (row(asked).use, row(asked).charged) == ("done", 600)
    actions = audit.about(["INV-1"]).order_by("pk")
    assert [entry.action for entry in actions] == [
        "approval.requested",
        "approval.approved",
        "call.started",
        "call.done",
    ]
    assert chain.verify().faults == []


@pytest.mark.parametrize("fresh", [call(700), call(620, facts={"payee": "other"})])
def test_a_changed_quote_asks_again_under_the_same_id(program, reviewer, fresh):
    asked = program.ask(call(620))
    reviewer.approve(row(asked))

    claim = program.claim(asked, fresh)

    assert (claim.status_code, "Retry-After" in claim) == (409, True)
    again = program.look(asked).json()
    assert (again["outcome"], again["rule"]) == ("pending", "changed")
    reviewer.approve(row(again))
    assert program.claim(asked, fresh).status_code == 200


def test_the_limit_adds_up_and_a_certain_failure_gives_room_back(program):
    first = program.ask(call(60))
    assert (first["outcome"], program.ask(call(60))["outcome"]) == ("auto", "pending")
    program.claim(first, call(60))
    program.report(first, "failed")

    assert program.ask(call(60))["outcome"] == "auto"
    assert program.ask(call(1, tool="other"))["rule"] == "unlisted"


def test_clients_reach_nothing_of_each_other_or_of_the_packaged_agent(program, parked, reviewer):
    stranger = Program("operator", "client")  # It started the parked run.
    mine = program.ask(call(60, subject="BK-1002"), **{"Idempotency-Key": "k"})
    theirs = stranger.ask(call(1, "rebook", "BK-1002"), **{"Idempotency-Key": "k"})
    assert theirs["rule"] == "unlisted"
    reviewer.reject(row(theirs))
    reviewer.approve(parked)

    for asked in (mine, {"requestId": parked.call_id}):
        assert stranger.look(asked).status_code == 404
        assert stranger.claim(asked, call(60, subject="BK-1002")).status_code == 404
        assert stranger.report(asked, "done").status_code == 404
    assert [budget.agent for budget in Budget.objects.filter(frozen=True)] == ["client:operator"]
    assert program.claim(mine, call(60, subject="BK-1002")).status_code == 200
    assert reviewer.post("/gate/requests", call(1)).status_code == 403


def test_whoever_asked_cannot_decide_and_nobody_can_edit(program, reviewer):
    asked = row(program.ask(call(620)))

    assert Api("payments", "reviewer").approve(asked).status_code == 403
    assert reviewer.edit(asked, n=2).status_code == 409


def test_a_pause_stops_a_program_but_a_raised_limit_is_not_for_it(program, supervisor):
    supervisor.call("PUT", "/controls/override", {"durationSeconds": 600, "limit": 5000})
    assert program.ask(call(620))["rule"] == "over_limit"
    supervisor.call("PUT", "/controls/pause")
    assert program.ask(call(1))["rule"] == "paused"


def test_a_key_asks_once(program):
    key = {"Idempotency-Key": "call-1"}

    answers = at_once(*[partial(program.ask, call(60), **key)] * 4)

    assert {answer["approvalId"] for answer in answers} == {str(Approval.objects.get().pk)}
    assert program.post("/gate/requests", call(60, subject="x"), **key).status_code == 409


def test_silence_is_a_no_and_an_allowance_lapses_without_a_sweeper(program, clock):
    waiting, allowed = program.ask(call(620)), program.ask(call(100))
    clock.shift(601)

    assert program.look(waiting).json()["outcome"] == "expired"
    assert program.claim(waiting, call(620)).status_code == 409
    assert program.claim(allowed, call(100)).status_code == 409
    assert program.ask(call(100))["outcome"] == "auto"


@pytest.mark.parametrize("late", ["done", "failed"])
def test_a_program_that_goes_quiet_leaves_nothing_hanging(program, clock, late):
    unclaimed, unreported = program.ask(call(10)), program.ask(call(20))
    clock.shift(500)
    program.claim(unreported, call(20))
    clock.shift(500)
    sweeper.sweep()
    assert (row(unclaimed).use, row(unreported).use) == ("failed", "started")

    clock.shift(101)
    sweeper.sweep()

    assert row(unreported).use == "unknown"
    assert Cause.objects.get().why == "unknown"
    assert program.ask(call(20))["rule"] == "in_doubt"
    assert program.report(unreported, late).json()["use"] == late
    assert program.ask(call(20))["outcome"] == "auto"


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (call(-1), "quote.amount"),
        (call(1, currency=None), "currency"),
        (call(1, price=1), "quote.price"),
        (call(1, subject=""), "subject"),
        (call(1, tool="a\0"), "tool"),
        (call(1, facts={"a": float("nan")}), "quote.facts"),
        (call(1, arguments={"a": "\ud800"}), "arguments"),
        (call(1, evidence={"a": "x" * 10_000}), "quote.evidence"),
        (call(1, latest="2030-01-01T00:00:00"), "quote.latest"),
    ],
)
def test_bad_input_is_named(program, body, named):
    response = program.post("/gate/requests", body)

    assert response.status_code == 400
    assert named in response.json()["detail"]
    assert not Approval.objects.exists()


ITS_RECORDS = """
INVOICES = {f"INV-{n}": {"total": 620, "payee": "Acme"} for n in range(3)}

class bank:
    def pay(invoice_id):
        print("paid", invoice_id)
        return {"receipt": invoice_id}
"""
ITS_CALLS = """
assert pay_invoice("INV-0", "c0") == pay_invoice("INV-0", "c0") == {"receipt": "INV-0"}
"""
ITS_GRAPH = """
import time
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from langgraph.types import Command

# The last one repeats a step, as a graph does when it resumes from a checkpoint.
script = [
    {"name": "pay_invoice", "args": {"invoice_id": f"INV-{n}"}, "id": f"c{n}"} for n in (1, 2, 1)
]

def model(state):
    return {"messages": [AIMessage("", tool_calls=[script.pop(0)] if script else [])]}

graph = StateGraph(MessagesState).add_node(model).add_node("tools", tools)
graph.add_edge(START, "model").add_conditional_edges("model", tools_condition)
graph = graph.add_edge("tools", "model").compile(InMemorySaver())
config = {"configurable": {"thread_id": "1"}}
state = graph.invoke({"messages": ["Pay both."]}, config)
state = graph.invoke(Command(resume=True), config)  # Too early.
while parked := state.get("__interrupt__"):
    print("parked", parked[0].value["subject"], flush=True)
    input()
    state = graph.invoke(Command(resume=True), config)
print(*(message.content for message in state["messages"] if message.type == "tool"), sep="\\n")
"""


def test_the_manuals_code_is_gated_by_the_desk_alone_and_in_langgraph(
    program, reviewer, serve, settings, client
):
    plain, for_langgraph = manual.blocks("own-agent.md", "python")
    source = "\n".join([ITS_RECORDS, plain, ITS_CALLS, for_langgraph, ITS_GRAPH])
    client.force_login(reviewer.user)

    def decide(answer):
        waiting = eventually(Approval.objects.filter(outcome="pending").first, 90)
        client.post(f"/desk/approvals/{waiting.pk}/", {"do": answer, "note": "Why?"})

    with Receiver() as otlp:
        server = serve(AGENTS_FILE=settings.AGENTS_FILE, TRAVEL="false", **otlp.environment)
        access = {"GATE_URL": server.url, "GATE_TOKEN": program.token, "PATH": os.defpath}
        with subprocess.Popen(
            [sys.executable, "-u", "-c", source],
            env={**access, "PYTHONPATH": manual.ROOT / "client"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as agent:
            try:
                decide("approve")
                for paid, parked, answer in (0, 1, "approve"), (1, 2, "reject"):
                    assert agent.stdout.readline() == f"paid INV-{paid}\n"
                    assert agent.stdout.readline() == f"parked INV-{parked}\n"
                    decide(answer)
                    print(file=agent.stdin, flush=True)
                first, *refusal, replayed = agent.communicate(timeout=30)[0].splitlines()
            finally:
                agent.kill()

        assert first == replayed == '{"receipt": "INV-1"}'
        assert "A reviewer rejected it. Their note: “Why?” Do not make the call." in refusal[0]
        assert {one.subject for one in Approval.objects.filter(use="done")} == {"INV-0", "INV-1"}

        traced = {**program.headers, "traceparent": f"00-{'a' * 32}-{'b' * 16}-01"}
        asked = httpx.post(f"{server.url}/gate/requests", json=call(9, "wire"), headers=traced)
        server.call(
            reviewer, "POST", f"/approvals/{asked.json()['approvalId']}", {"approved": True}
        )
        for span in ("requested", "decided"):
            assert otlp.span(f"base14.approval.{span} wire").trace_id == "a" * 32
        server.stop()


def test_true_is_not_one_and_time_has_an_end(program):
    asked = program.ask(call(5))

    assert program.claim(asked, call(5, arguments={"n": True})).status_code == 409
    assert program.claim(asked, call(5, arguments={"n": 1.0})).status_code == 200
    too_late = call(5, latest="9999-12-31T23:59:59-23:00")
    assert program.post("/gate/requests", too_late).status_code == 400
