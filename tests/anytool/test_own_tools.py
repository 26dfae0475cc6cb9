"""An agent of AGENTS_FILE, whose tools are someone else's."""

import json
import re
import shutil
from pathlib import Path

import psutil
import pytest
from django.core.exceptions import ImproperlyConfigured

from approvals import policy
from approvals.models import Approval, Cause
from tests.support import manual
from tests.support.processes import eventually, manage
from tests.support.scripts import call
from tests.support.stories import drain

ASK = "Book the cheapest."
FILE = """
[agents.buyer]
instructions = "Buy things."
servers.supplier = { command = ["python", "supplier.py"], credential = "KEY", timeout_seconds = 30 }

[agents.buyer.tools]
process = { effect = "read", review = "never" }
note = { effect = "write", review = "always" }
buy = { effect = "spend", review = "over_limit", quote = "price" }
buy_safely = { effect = "spend", review = "over_limit", quote = "price", idempotent = true }
"""


@pytest.fixture(autouse=True)
def executions(declare, tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", "the supplier's key")
    shutil.copy(Path(__file__).with_name("supplier.py"), tmp_path)
    (tmp_path / "executions").touch()
    declare(FILE)
    return lambda: (tmp_path / "executions").read_text().split()


def quoted(subject, amount=5, **more):
    return json.dumps({"subject": subject, "amount": amount, "currency": "USD", **more})


def test_a_call_that_may_have_run_is_unknown_and_never_repeated(
    declare, tell, executions, reviewer
):
    declare(FILE.replace("= 30", "= 2"))
    for count, then in enumerate(["crash", "hang", "exit"], 1):
        step = call("buy", then=then, quote=quoted(then))
        run = tell("buyer", "Buy it.", step, step)
        assert ([one["use"] for one in run["approvals"]], len(executions())) == (["unknown"], count)
    assert [cause.why for cause in Cause.objects.all()] == ["unknown"] * 3

    again = call("buy", quote=quoted("exit"))
    assert tell("buyer", "Again!", again)["pendingApproval"]["rule"] == "in_doubt"
    reviewer.post(f"/approvals/{run['approvals'][0]['approvalId']}/settle", {"happened": False})
    assert tell("buyer", "Again!", again)["approvals"][0]["use"] == "done"

    assert tell("buyer", "Buy it.", call("buy", then="refuse"))["approvals"][0]["use"] == "failed"

    [safe] = tell("buyer", "Buy it.", call("buy_safely", then="hang"))["approvals"]
    assert (safe["use"], executions()[4:]) == ("done", [safe["approvalId"]] * 2)


def test_a_child_has_only_its_credential_and_is_started_again(
    tell, answer, reviewer, model, executions, tmp_path
):
    def kill():
        tell("buyer", "Who are you?", call("process", {}))
        child = json.loads(model.results[0].result)
        psutil.Process(child["pid"]).kill()
        eventually(lambda: not psutil.pid_exists(child["pid"]))
        return child["environment"]

    environment = kill()
    assert environment["KEY"] == "the supplier's key"
    assert not environment.keys() & {"SECRET_KEY", "AUDIT_KEY", "DATA_DIR", "DATABASE_URL"}

    # Whatever the server says of its tools: one waits for a person, and one cannot be called.
    waiting = tell("buyer", "Note it.", call("undeclared", {}), call("note", {}))
    assert (model.results[0].status, executions()) == ("refused", [])
    kill()
    assert answer(waiting, reviewer)["approvals"][0]["use"] == "done"

    waiting = tell("buyer", "Note it.", call("note", {}))
    kill()
    (tmp_path / "supplier.py").unlink()
    assert answer(waiting, reviewer)["approvals"][0]["use"] == "failed"
    assert len(executions()) == 1


def test_quotes(tell, answer, reviewer, operator, executions, model):
    faulty = ["error", "[]", "cheap", quoted("A", -1), quoted(""), quoted("A", price=1)]
    for quote in [*faulty, quoted("A", facts={"a": "\0"}), '{"subject": "A", "amount": 1}']:
        run = tell("buyer", "Buy it.", call("buy", quote=quote), subject="A")
        parked = Approval.objects.get(run_id=run["runId"])
        assert (parked.outcome, parked.amount, parked.subject) == ("pending", None, "A")
        assert parked.evidence["quote_error"]
    assert executions() == []

    assert reviewer.edit(parked, quote=quoted("B")).status_code == 400
    assert reviewer.edit(parked, quote=quoted("A", 12.5)).json()["amount"] == 12.5
    drain()
    assert answer(operator.run(run), reviewer)["approvals"][-1]["use"] == "done"

    run = tell("buyer", "Buy both.", [call("buy", quote=quoted(one)) for one in "CD"])
    assert [approval["subject"] for approval in run["approvals"]] == ["C"]
    assert (model.results[1].status, len(executions())) == ("error", 2)


def test_runs_name_their_agent(operator, demo):
    def start(**body):
        return operator.post("/runs", {"message": "Hi", **body}, **{"Idempotency-Key": "k"})

    assert "rebooking, buyer" in start(agent="nobody").json()["detail"]
    assert start(agent="buyer", bookingRef="BK-1001").status_code == 400
    run = start(agent="buyer").json()
    assert start().status_code == 409
    assert start(agent="rebooking", conversationId=run["conversationId"]).status_code == 409

    drain()

    assert "needs a model; set LLM_PROVIDER" in operator.run(run)["error"]


def test_a_server_that_is_down_stops_only_its_own_agent(declare, serve, operator, demo):
    server = serve(AGENTS_FILE=declare(FILE.replace('"python"', '"no-such-program"')))

    def run(**body):
        started = server.call(operator, "POST", "/runs", {"message": ASK, **body}).json()
        return server.run_until(operator, started["runId"], "completed", "failed")

    assert run(agent="buyer")["error"] == "the tool server supplier is not answering"
    assert run(bookingRef="BK-1001")["outcome"] == "auto"
    assert "no-such-program" in server.log.read_text()


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("instructions", "instruction", "agents.buyer.instruction: unknown key"),
        ("agents.buyer", "agents.rebooking", "agents.rebooking: that name is taken"),
        ('"KEY"', '"SECRET_KEY"', "supplier.credential: name an environment variable"),
        ('"KEY"', '"UNSET_KEY"', "supplier.credential: name an environment variable"),
        ("{ command", '{ url = "https://x.test", command', "exactly one of command and url"),
        ('command = ["python", "supplier.py"]', 'url = "http://x.test"', "needs an https url"),
        (', quote = "price" }', " }", "tools.buy: quote must name"),
        ('quote = "price"', 'quote = "note"', "note is not a free, read-only tool"),
        ("note = {", 'note = { server = "other",', "the server of note must be one of: supplier"),
        ("note =", "ask_reviewer =", "tools.ask_reviewer: that name is taken"),
        ("[agents.buyer]", "[agents.buyer", "line 2"),
    ],
)
def test_a_faulty_file_is_named(declare, old, new, named):
    with pytest.raises(ImproperlyConfigured, match=re.escape(named)):
        declare(FILE.replace(old, new))
    declare("")


def test_a_faulty_file_stops_start_up(tmp_path):
    (tmp_path / "faulty.toml").write_text("[agent.buyer]")

    result = manage("sweep_approvals", "--once", AGENTS_FILE=tmp_path / "faulty.toml")

    assert result.returncode != 0
    assert "AGENTS_FILE" in result.stderr
    assert "agent: unknown key" in result.stderr


def test_the_manuals_file_is_valid(declare, monkeypatch):
    monkeypatch.setenv("CRM_TOKEN", "token")
    [text] = manual.blocks("own-tools.md", "toml")

    declare(text)

    assert policy.of("billing").tool("issue_credit").review == "over_limit"
