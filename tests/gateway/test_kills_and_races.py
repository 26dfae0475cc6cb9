"""Two servers on one database, and `kill -9`: no call runs twice, and no result is lost."""

import json
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import count

import httpx
import pytest
from django.db import connection
from django.utils import timezone

from agent import leases, registry, runs
from agent.gateway import calls
from agent.gateway.calls import Asker
from agent.models import Run
from approvals import decisions
from approvals.models import Approval
from tests.anytool.conftest import declare  # noqa: F401
from tests.gateway.rig import AGENTS, MODERN, Shop, Wire, decide, messages, pending, status, text
from tests.support.boundaries import Crash, at_each_boundary
from tests.support.otlp import Receiver
from tests.support.processes import eventually
from tests.support.stories import drain


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.fixture
def start(shop, serve):
    return lambda **more: serve(AGENTS_FILE=shop.file, TRAVEL="false", LEASE_SECONDS=3, **more)


def test_two_servers_race_and_then_one_is_killed(shop, start, operator, reviewer):
    with ThreadPoolExecutor(12) as pool:
        first, second = servers = [*pool.map(lambda _: start(), range(2))]
        wires = [Wire(server, operator) for server in servers]

        def at_once(tool, **arguments):
            return [pool.submit(wire.call, tool, **arguments) for wire in wires * 4]

        for n in range(5):
            held = [future.result() for future in at_once("erase", n=n)]
            assert len({result["_meta"]["request_id"] for result in held}) == 1
            path, yes = f"/approvals/{pending().pk}", {"approved": True}
            [*pool.map(lambda s, p=path, y=yes: s.call(reviewer, "POST", p, y), servers * 2)]
            assert {text(wire.result_of(held[0])) for wire in wires} == {f"erase number {n + 1}"}

        # A result from one server makes the same call a new one on the other.
        notes = [text(wire.call("note")) for wire in wires * 5]
        assert notes == [f"note number {n}" for n in range(6, 16)]

        # Each of these is a different call, and only one fits under the limit.
        refunds = [pool.submit(w.call, "refund", amount=60, n=n) for n, w in enumerate(wires * 4)]
        assert [status(future.result()) for future in refunds].count("pending") == 7
        assert shop.ran.count("refund") == 1

        # Killed with a call held, one sent, and an idempotent one sent.
        shop.reset()
        sent = [pool.submit(wires[0].call, tool, until="killed") for tool in ("note", "stamp")]
        params = {"name": "erase", "_meta": {"progressToken": 1}}
        with Wire(first, operator, "patient").stream("tools/call", params) as response:
            next(said := messages(response))
            eventually(lambda: len(shop.ran) == 2)
            first.kill()
            with suppress(httpx.HTTPError):
                assert not [message for message in said if "result" in message]
        assert all(isinstance(future.exception(), httpx.HTTPError) for future in sent)
    (shop.folder / "killed").touch()

    decide(second, reviewer, approval=Approval.objects.get(agent="patient"))
    assert text(Wire(second, operator, "patient").call("erase")).startswith("erase number")
    eventually(lambda: not Run.objects.filter(state="running").exists())
    assert status(wires[1].call("note", until="killed")) == "unknown"
    assert text(wires[1].call("stamp", until="killed")).startswith("stamp number")
    assert sorted(shop.ran) == ["erase", "note", "stamp", "stamp"]
    assert len({c["meta"]["idempotency_key"] for c in shop.calls if c["tool"] == "stamp"}) == 1


@pytest.mark.parametrize("tool", ["note", "erase"])
def test_a_crash_on_either_side_of_any_commit(declare, shop, operator, reviewer, tool):  # noqa: F811
    declare(AGENTS)
    asker, endings = Asker(registry.get("shop"), operator.actor, "1"), []

    def client(given):
        """Asks until it has a result."""
        while not (standing := calls.ask(asker, tool, given)).is_over:
            if standing.approval.is_pending:
                decisions.approve(standing.approval.pk, actor=reviewer.actor)
            drain()
        return standing

    for fatal in count(1):
        given, passed, has_crashed = {"customer": f"C-{fatal}"}, count(1), True

        def visit(fatal=fatal, passed=passed):
            if next(passed) >= fatal:
                connection.connection.rollback()
                raise Crash

        with suppress(Crash), at_each_boundary(visit):
            client(given)
            has_crashed = False
        connection.close()
        Run.objects.exclude(lease=None).update(lease_until=timezone.now())
        for run_id in leases.lapsed():
            runs.recover(run_id)

        standing = client(given)
        times = [call["arguments"] for call in shop.calls].count(given)
        endings.append((standing.approval.use, times))
        assert Approval.objects.filter(subject=given["customer"]).count() == 1
        if standing.approval.use == "done":
            assert text(json.loads(standing.call.answer)).startswith(f"{tool} number")
        if not has_crashed:
            break

    # Between the intent and the result, nobody can know. A person is then asked to find out.
    assert set(endings) == {("done", 1), ("unknown", 0), ("unknown", 1)}
    assert endings.count(("unknown", 0)) == endings.count(("unknown", 1)) == 1


def test_a_result_is_collected_only_once_it_is_delivered(declare, shop, operator):  # noqa: F811
    declare(AGENTS)
    asker = Asker(registry.get("shop"), operator.actor, "1")
    first = calls.ask(asker, "note", {}).id

    def dies():
        raise Crash

    with suppress(Crash):
        calls.collect(first, "1", dies)
    calls.collect(first, "1", lambda: False)
    assert calls.ask(asker, "note", {}).id == first

    def ask_again():
        try:
            return calls.ask(asker, "note", {}).id
        finally:
            connection.close()

    # The client has its result and asks again, while the commit is still to come.
    with ThreadPoolExecutor() as pool:
        again = []

        def delivers():
            again.append(pool.submit(ask_again))
            return not wait(again, 0.3).done

        calls.collect(first, "1", delivers)
        assert again[0].result() != first
    assert shop.ran == ["note", "note"]


def test_a_call_joins_its_clients_trace_and_a_stop_answers_held_calls(
    shop, start, operator, reviewer
):
    def parent(digit):
        return f"00-{digit * 32}-{'b' * 16}-01"

    with Receiver() as otlp:
        server = start(OTEL_EXPORTER_OTLP_ENDPOINT=otlp.url, OTEL_BSP_SCHEDULE_DELAY=50)
        wire = Wire(server, operator)
        held = wire.call("erase", meta={"traceparent": parent("1")})
        decide(server, reviewer)
        wire.result_of(held)
        Wire(server, operator, version="2025-11-25", traceparent=parent("2")).call("look")
        wire.call("note")
        with ThreadPoolExecutor() as pool:
            wires = [Wire(server, operator, "patient", era) for era in (MODERN, "2025-11-25")]
            waits = [pool.submit(wire.call, "refund", era=wire.version) for wire in wires]
            eventually(lambda: Approval.objects.filter(agent="patient").count() == 2)
            server.stop()
        assert [status(future.result()) for future in waits] == ["pending", "pending"]
        assert "Traceback" not in server.log.read_text()

        assert [call["meta"]["traceparent"][3:35] for call in shop.calls[:2]] == [
            "1" * 32,
            "2" * 32,
        ]
        names = {span.name for span in otlp.trace("1" * 32)}
        assert {"tools/call erase", "execute_tool erase"} <= names
        assert [name for name in names if name.endswith("approval.requested erase")]
        assert Approval.objects.get(tool="erase").trace_id == "1" * 32
        assert otlp.span("execute_tool note").trace_id == otlp.span("tools/call note").trace_id
