"""A call through a gateway, from its token to its result."""

from concurrent.futures import ThreadPoolExecutor
from io import StringIO

import psutil
import pytest
from django.core.management import call_command

from agent.gateway.models import Call
from agent.models import Run
from approvals.models import Approval, AuditEntry, Token
from tests.gateway.rig import MODERN, Wire, decide, messages, pending, status, text
from tests.support.api import Api
from tests.support.processes import eventually

ERAS = pytest.mark.parametrize("version", [MODERN, "2025-11-25"])
RICH = {
    "content": [
        {"type": "text", "text": "Zoë " + "x" * 150_000},
        {"type": "image", "data": "aGk=", "mimeType": "image/png"},
        {"type": "resource", "resource": {"uri": "file:///a", "blob": "AAE="}},
        {"type": "resource_link", "uri": "file:///b", "name": "b"},
    ],
    "structuredContent": {"rows": [1, None, {"a": None}]},
}


def test_only_a_client_token_that_reaches_the_agent_is_let_in(site, operator, reviewer):
    limited = Api("limited", "client")
    Token.objects.filter(member=limited.member).update(agents=["patient"])
    tries = [
        (Wire(site, operator), 200),
        (Wire(site, limited, "patient"), 200),
        (Wire(site, limited), 403),
        (Wire(site, reviewer), 403),
        (Wire(site, operator, Authorization="Bearer wrong"), 401),
        (Wire(site, operator, "nowhere"), 404),
        (Wire(site, operator, Origin="https://elsewhere.example"), 403),
    ]
    for wire, expected in tries:
        wire.send("tools/list")
        assert wire.status == expected

    Token.objects.update(revoked_at="2020-01-01T00:00Z")
    (wire := Wire(site, operator)).send("tools/list")
    assert wire.status == 401


def test_only_declared_tools_are_listed_or_called(wire, shop):
    tools = wire.tools()

    assert [*tools] == ["look", "note", "stamp", "erase", "shred", "refund", "check_request"]
    assert tools["look"]["description"] == "The look tool."
    assert wire.send("tools/call", name="undeclared")["error"]["code"] == -32602
    assert shop.ran == []


@ERAS
def test_results_come_back_whole_and_a_read_leaves_no_rows(site, operator, reviewer, version):
    wire = Wire(site, operator, version=version)

    results = [wire.call("look", answer=RICH)]
    assert not Run.objects.exists()
    results.append(wire.call("note", answer=RICH))
    held = wire.call("erase", answer=RICH)
    decide(site, reviewer)
    results.append(wire.result_of(held))

    for result in results:
        assert {name: result[name] for name in RICH} == RICH
        assert not result["isError"]


def test_errors_come_back_as_the_server_gave_them(wire):
    failure = {"content": [{"type": "text", "text": "No such row."}], "isError": True}

    for tool in ("look", "note"):
        result = wire.call(tool, answer=failure)
        assert {name: result[name] for name in failure} == failure
    raised = wire.send("tools/call", name="look", arguments={"raises": "Out of order."})
    assert raised["error"] == {"code": -32050, "message": "Out of order."}
    assert "Out of order." in text(wire.call("stamp", raises="Out of order."))
    assert [*Approval.objects.values_list("use", flat=True)] == ["unknown", "unknown"]


def test_bad_and_denied_calls_trouble_nobody(wire, shop):
    assert "amount" in text(wire.call("refund", amount="plenty"))
    assert "NUL" in text(wire.call("note", words="a\0b"))
    assert "1,000,000" in text(wire.call("note", words="x" * 1_000_001))
    assert "200" in text(wire.call("note", customer="x" * 201))
    assert status(wire.call("shred")) == "denied"

    assert shop.ran == []
    assert not Approval.objects.exists()
    assert AuditEntry.objects.filter(action="call.denied").exists()


def test_spending_adds_up_for_each_subject_and_the_client_is_the_default(wire, shop):
    results = [wire.call("refund", amount=60, customer=name) for name in ("C-1", "C-2", "C-1")]
    wire.call("refund", amount=60)

    assert [status(result) for result in results] == [None, None, "pending"]
    assert shop.ran == ["refund"] * 3
    assert Approval.objects.latest("requested_at").subject == "operator"


@ERAS
def test_the_same_call_joins_until_its_result_is_collected(site, shop, operator, reviewer, version):
    wire = Wire(site, operator, version=version)
    held = wire.call("erase", a=1, b=2)

    assert held["isError"]
    assert f'check_request with {{"request_id": "{held["_meta"]["request_id"]}"}}' in text(held)
    assert wire.call("erase", b=2, a=1) == held
    decide(site, reviewer)
    eventually(Run.objects.filter(state="completed").exists)  # With no client there.

    assert text(wire.call("erase", a=1, b=2)) == "erase number 1"
    assert status(wire.call("erase", a=1, b=2)) == "pending"
    assert text(wire.check(held)) == "erase number 1"
    assert shop.ran == ["erase"]


@ERAS
def test_a_call_repeated_after_its_answer_runs_again(site, operator, version):
    wire = Wire(site, operator, version=version)

    assert [text(wire.call("note")) for _ in range(20)] == [
        f"note number {n + 1}" for n in range(20)
    ]


def test_no_other_client_or_gateway_shares_a_call(site, wire, operator):
    held, other = wire.call("erase"), Wire(site, Api("other", "client"))

    assert other.call("erase")["_meta"]["request_id"] != held["_meta"]["request_id"]
    for stranger in (other, Wire(site, operator, "patient")):
        assert "no request" in text(stranger.check(held))
    assert "no request" in text(wire.call("check_request", request_id="nonsense"))


def test_a_rejection_comes_back_with_its_reason(site, wire, shop, reviewer):
    held = wire.call("erase")

    decide(site, reviewer, approved=False, note="That customer is in a dispute.")

    result = wire.result_of(held)
    assert (result["isError"], status(result)) == (True, "rejected")
    assert "That customer is in a dispute." in text(result)
    assert shop.ran == []


def test_an_edit_is_what_runs_and_the_client_is_told(site, wire, shop, reviewer):
    held = wire.call("refund", amount=500, customer="C-1")
    edit = {"arguments": {"amount": 200, "customer": "C-1"}}

    assert site.call(reviewer, "POST", f"/approvals/{pending().pk}/edit", edit).is_success
    assert status(wire.check(held)) == "pending"
    decide(site, reviewer)

    assert text(wire.result_of(held)).endswith('They set {"amount": 200}.')
    assert [call["arguments"] for call in shop.calls] == [edit["arguments"]]


@ERAS
def test_a_held_call_reports_progress_and_ends_with_the_result(site, operator, reviewer, version):
    wire = Wire(site, operator, "patient", version)

    with wire.stream("tools/call", {"name": "erase", "_meta": {"progressToken": 7}}) as response:
        said = messages(response)
        assert next(said)["params"]["message"] == "Waiting for a person to approve erase."
        decide(site, reviewer)
        assert text([*said][-1]["result"]) == "erase number 1"


def test_held_calls_take_no_thread(site, operator):
    wire, streams = Wire(site, operator, "patient"), []
    wire.call("note")
    before = psutil.Process(site.process.pid).num_threads()

    for n in range(30):
        params = {"name": "erase", "arguments": {"n": n}, "_meta": {"progressToken": n}}
        streams.append(wire.stream("tools/call", params))
        streams[-1].__enter__()

    assert psutil.Process(site.process.pid).num_threads() < before + 10
    assert Approval.objects.filter(outcome="pending").count() == 30
    for stream in streams:
        stream.__exit__(None, None, None)


def test_a_result_that_its_client_no_longer_listens_for_is_kept(site, shop, operator):
    wire = Wire(site, operator, version="2025-11-25")
    call = {"name": "note", "arguments": {"until": "cancelled"}}

    with ThreadPoolExecutor() as pool:
        unheard = pool.submit(wire.send, "tools/call", "slow", **call)
        eventually(lambda: shop.ran)
        wire.send("notifications/cancelled", requestId="slow")
        (shop.folder / "cancelled").touch()
        unheard.result()

    assert text(wire.send("tools/call", **call)["result"]) == "note number 1"
    assert text(wire.send("tools/call", **call)["result"]) == "note number 2"


@ERAS
def test_a_result_whose_client_hung_up_is_kept(site, shop, operator, reviewer, version):
    wire = Wire(site, operator, "patient", version)
    with wire.stream("tools/call", {"name": "erase", "_meta": {"progressToken": 1}}) as response:
        next(messages(response))

    decide(site, reviewer)
    eventually(Run.objects.filter(state="completed").exists)

    assert text(wire.call("erase")) == "erase number 1"
    assert shop.ran == ["erase"]


def test_whoever_the_client_acts_for_cannot_decide(site, operator, reviewer):
    Wire(site, operator, **{"On-Behalf-Of": "reviewer"}).call("erase")
    Wire(site, operator).call("erase", meta={"on_behalf_of": "ada@example.com"})

    theirs, adas = Approval.objects.order_by("requested_at")
    assert adas.on_behalf_of == "ada@example.com"
    assert (
        site.call(reviewer, "POST", f"/approvals/{theirs.pk}", {"approved": True}).status_code
        == 403
    )
    decide(site, reviewer, approval=adas)
    eventually(Approval.objects.filter(use="done").exists)


def test_erasing_a_subject_takes_its_stored_results(wire):
    wire.call("note", customer="C-1")
    wire.call("note", customer="C-2")
    eventually(lambda: Call.objects.filter(key="").count() == 2)

    call_command("erase_subjects", "--agent=shop", "--subject=C-1", stdout=StringIO())

    assert "note number 2" in Call.objects.get().answer


def test_a_client_that_declares_tasks_gets_one_for_a_held_call(site, shop, operator, reviewer):
    wire = Wire(site, operator, "patient", tasks=True)
    assert text(wire.call("note")) == "note number 1"

    task = wire.call("erase")

    def get():
        return wire.send("tasks/get", taskId=task["taskId"])["result"]

    assert (task["resultType"], task["status"], get()["status"]) == ("task", "working", "working")
    assert wire.call("erase")["taskId"] == task["taskId"]
    assert "result" in wire.send("tasks/update", taskId=task["taskId"], inputResponses={})
    undeclared = Wire(site, operator, "patient").send("tasks/get", taskId=task["taskId"])
    assert undeclared["error"]["code"] == -32021
    assert wire.send("tasks/get", taskId="unknown")["error"]["code"] == -32602
    decide(site, reviewer)
    eventually(lambda: get()["status"] == "completed")
    assert text(get()["result"]) == "erase number 2"
    assert get()["ttlMs"] is None

    task = wire.call("erase")
    wire.send("tasks/cancel", taskId=task["taskId"])
    assert get()["status"] == "cancelled"
    assert Approval.objects.get(run_id=task["taskId"]).outcome == "withdrawn"
    assert wire.call("erase")["taskId"] != task["taskId"]
    assert shop.ran == ["note", "erase"]


def test_a_gateway_takes_no_messages(site, wire, operator):
    wire.call("erase")
    conversation = str(Run.objects.get().conversation_id)

    new = site.call(operator, "POST", "/runs", {"agent": "shop", "message": "Hello"})
    joined = site.call(operator, "POST", "/runs", {"conversationId": conversation, "message": "Hi"})

    assert "/mcp/shop" in new.json()["detail"]
    assert joined.status_code == 409


def test_a_tool_server_that_has_died_is_started_again(site, wire):
    wire.call("look")

    for tool in ("look", "note"):
        servers = psutil.Process(site.process.pid).children()
        for server in servers:
            server.kill()
        assert not wire.call(tool)["isError"]
