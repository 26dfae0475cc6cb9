import subprocess
import sys
from dataclasses import replace
from itertools import count
from uuid import UUID

import pytest
from mcp.server.mcpserver import Context, MCPServer

from agent import leases, registry
from agent.mcp.servers import ToolServer
from agent.models import Run
from approvals import allowances, sweeper
from approvals.models import Approval, AuditEntry
from rebooking.travel.models import Flight
from rebooking.travel.purchases import Purchase
from tests.support.boundaries import crash_at, crash_when
from tests.support.processes import MANAGE, eventually
from tests.support.rules import check_rules
from tests.support.scripts import add_hotel, rebook
from tests.support.stories import ask, at_once, charges, drain, strand

AFTER_CLAIM = 2


def recover(clock):
    clock.shift(20)
    sweeper.sweep()
    drain()


@pytest.mark.parametrize(("machines", "most_commits"), [("one", 5), ("many", 7)])
def test_a_process_killed_at_any_commit_boundary_buys_once(
    demo, reviewer, clock, monkeypatch, machines, most_commits
):
    refs = strand(2 * most_commits + 1)
    script = [sys.executable, "-m", "tests.support.doomed", reviewer.token, machines, *refs]
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "rebooking.settings")
    output = subprocess.run(script, cwd=MANAGE.parent, stdout=subprocess.PIPE, text=True).stdout
    said = {tuple(line.split()) for line in output.splitlines()}

    # One booking for each boundary, and then the first whose process had none left to die at.
    [survivor] = [ref for ref, event in said if event == "survived"]
    refs = refs[: refs.index(survivor) + 1]
    assert {ref for ref, event in said if event == "decided"} > {survivor}
    check_rules()
    recover(clock)
    for approval in Approval.objects.filter(outcome="pending"):
        assert (approval.subject, "decided") not in said
        reviewer.approve(approval)
    drain()

    check_rules()
    assert (refs[0], "accepted") not in said
    assert [charges(ref) for ref in refs] == [[]] + [[620]] * (len(refs) - 1)
    assert set(Run.objects.values_list("state", flat=True)) == {"completed"}
    assert Approval.objects.count() == len(refs) - 1


def test_a_purchase_that_outlasts_its_lease_buys_once(parked, reviewer, clock, monkeypatch):
    make, arrivals = Purchase.make, count()

    def slow(purchase):
        if next(arrivals) == 0:
            at_once(lambda: recover(clock))
        return make(purchase)

    monkeypatch.setattr(Purchase, "make", slow)
    reviewer.approve(parked)
    drain()

    assert (next(arrivals), Run.objects.get().state, charges()) == (2, "completed", [620])
    assert Run.objects.get().messages.filter(speaker="reply").count() == 1


def test_a_pass_that_lost_its_lease_writes_nothing(demo, model, operator, clock):
    def overtaken(prompt):
        clock.shift(20)
        sweeper.sweep()
        return rebook("FL-202")

    ask(operator, model, overtaken, rebook("FL-201"), booking="BK-1001")

    assert (Approval.objects.get().offer_id, charges("BK-1001")) == ("FL-201", [180])


def test_a_slow_pass_keeps_its_lease(demo, operator, settings):
    run_id = operator.say("Hello", "BK-1001")["runId"]
    settings.LEASE_SECONDS = 0.6

    with leases.claim(UUID(run_id)):
        first = Run.objects.get().lease_until
        eventually(lambda: Run.objects.get().lease_until > first)


@pytest.mark.parametrize(("crashes", "state"), [(2, "completed"), (3, "failed")])
def test_three_lost_leases_in_a_row_fail_the_run(parked, reviewer, clock, crashes, state):
    reviewer.approve(parked)

    for _ in range(crashes):
        crash_at(AFTER_CLAIM)
        clock.shift(20)
        sweeper.sweep()
    drain()

    assert (Run.objects.get().state, charges()) == (state, [620] * (state == "completed"))
    check_rules()


def test_a_run_killed_while_it_gives_up_still_fails(parked, reviewer, clock):
    reviewer.approve(parked)

    for _ in range(3):
        crash_at(AFTER_CLAIM)
        clock.shift(20)
        sweeper.sweep()
    crash_at(AFTER_CLAIM + 2)
    clock.shift(20)
    sweeper.sweep()
    assert Run.objects.get().finished_at is None
    assert Approval.objects.get().use == "failed"
    drain()

    assert (Run.objects.get().state, charges()) == ("failed", [])
    check_rules()


def test_the_sweeper_times_out_a_run_whose_pass_hung(parked, operator, reviewer, clock):
    reviewer.approve(parked)
    crash_at(AFTER_CLAIM)
    Run.objects.update(worked_seconds=301)
    clock.shift(20)

    sweeper.sweep()

    run = operator.run(parked.run_id)
    assert (run["state"], run["error"]) == ("failed", "the run exceeded RUN_TIMEOUT_SECONDS")
    assert charges() == []
    check_rules()


def test_room_is_given_back_when_a_purchase_certainly_failed(demo, model, operator, monkeypatch):
    make = Purchase.make

    def sell_out(purchase):
        Flight.objects.filter(pk="FL-202").update(seats=0)
        return make(purchase)

    monkeypatch.setattr(Purchase, "make", sell_out)
    run = ask(operator, model, rebook("FL-202"), rebook("FL-201"), booking="BK-1001")

    assert [approval["use"] for approval in run["approvals"]] == ["failed", "done"]
    assert charges("BK-1001") == [180]


class TestSomeoneElsesTool:
    """It keeps no record of ours, so after a crash nobody knows if it ran."""

    @pytest.fixture
    def executions(self, demo, monkeypatch):
        server, keys = MCPServer("supplier", log_level=None), []

        @server.tool()
        async def rebook(booking_ref: str, flight_id: str, context: Context) -> str:
            keys.append(context.request_context.meta[allowances.META_KEY])
            return "Ticketed."

        own = registry.get("rebooking")
        theirs = replace(own, servers=[*own.servers, ToolServer(server, uses_allowances=False)])
        monkeypatch.setattr(registry, "get", lambda name: theirs)
        return keys

    def crash_after_sending(self, executions, model, operator, clock):
        model.will(rebook("FL-202"))
        run = operator.say("The later flight", "BK-1001")
        crash_when(lambda: executions)
        recover(clock)
        return operator.run(run)

    def test_it_is_not_called_again_and_keeps_its_room(self, executions, model, operator, clock):
        run = self.crash_after_sending(executions, model, operator, clock)

        assert (run["state"], run["approvals"][0]["use"], len(executions)) == (
            "completed",
            "unknown",
            1,
        )
        assert AuditEntry.objects.filter(action="call.unknown").count() == 1
        hotel = ask(operator, model, add_hotel("HTL-BER"), booking="BK-1001")
        assert hotel["pendingApproval"]["rule"] == "over_limit"

    def test_no_other_request_can_buy_the_same_meanwhile(
        self, executions, model, operator, reviewer, clock
    ):
        self.crash_after_sending(executions, model, operator, clock)

        ask(operator, model, rebook("FL-201"), booking="BK-1001")
        for approval in Approval.objects.filter(outcome="pending"):
            reviewer.approve(approval)
        drain()

        assert len(executions) == 1

    @pytest.mark.parametrize(("happened", "hotel"), [(True, "pending"), (False, "auto")])
    def test_a_person_settles_it(
        self, executions, model, operator, reviewer, clock, happened, hotel
    ):
        self.crash_after_sending(executions, model, operator, clock)
        path = f"/approvals/{Approval.objects.get().pk}/settle"

        assert reviewer.post(path, {"happened": happened}).status_code == 200
        assert reviewer.post(path, {"happened": not happened}).status_code == 409
        assert ask(operator, model, add_hotel("HTL-BER"), booking="BK-1001")["outcome"] == hotel

    def test_an_idempotent_one_is_called_again_with_the_same_key(
        self, executions, model, operator, clock, use_policy
    ):
        rule = '[tools.rebook]\neffect = "spend"\nreview = "over_limit"\nidempotent = true\n'
        reads = "".join(
            f'[tools.{name}]\neffect = "read"\nreview = "never"\n'
            for name in ("lookup_booking", "search_alternatives")
        )
        use_policy(rule + reads, packaged_tools=False)

        [approval] = self.crash_after_sending(executions, model, operator, clock)["approvals"]

        assert (approval["use"], executions) == ("done", [approval["approvalId"]] * 2)
