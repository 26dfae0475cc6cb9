"""What a system says when nobody is doing anything."""

from datetime import timedelta

import httpx
from django.utils import timezone
from playwright.sync_api import expect

from approvals import sweeper
from approvals.background import health
from approvals.models import Approval
from rebooking.telemetry import gauges
from rebooking.telemetry.models import Pulse
from tests.chat.travellers import sign_in
from tests.support.browser import wait_until_live
from tests.support.processes import eventually
from tests.support.scripts import rebook
from tests.support.stories import at_once
from tests.telemetry.rig import booking


def test_open_pages_polls_and_health_checks_start_no_trace(rig, visit):
    rig.start()
    desk = visit(rig.server, "/desk/", user=rig.reviewer.user)
    wait_until_live(desk)
    ref = booking()
    sign_in(visit(rig.server, "/"), ref, "Vale")

    run = rig.park(rebook("FL-301"), ref=ref)

    expect(desk.get_by_text(ref).first).to_be_attached()  # It has fetched itself again.
    probe = {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"}
    assert httpx.get(f"{rig.server.url}/health", headers=probe).status_code == 200
    assert rig.server.stop() == 0
    signing_in = rig.otlp.span("POST /").trace_id
    assert {span.trace_id for span in rig.otlp.spans} == {signing_in, rig.trace_id(run)}
    assert rig.otlp.total("http.server.request.duration", {"http.request.method": "GET"}) >= 3
    assert rig.otlp.logs == []


def test_two_processes_report_the_backlog_once_under_the_operators_names(rig):
    Approval.objects.update(outcome="withdrawn")
    names = {"TELEMETRY_PREFIX": "acme", "OTEL_SERVICE_NAME": "desk"}
    for host in ("one", "two"):
        rig.start(**names, OTEL_RESOURCE_ATTRIBUTES=f"host.name={host},environment=test")
    first, _, third = (rig.park(rebook("FL-301"), ref=booking())["runId"] for _ in range(3))
    earlier = timezone.now() - timedelta(seconds=500)
    Approval.objects.filter(run_id=first).update(waiting_since=earlier)
    # Approved, and no pass has come for it.
    Approval.objects.filter(run_id=third).update(outcome="approved", decided_at=earlier)
    unused = {"acme.approval.use": "unused"}

    eventually(lambda: rig.otlp.total("acme.agent.approval.outstanding.age", unused) >= 500)

    assert rig.otlp.total("acme.agent.approval.outstanding") == 1
    eventually(lambda: rig.otlp.total("acme.agent.approval.pending") == 2)
    assert 500 <= rig.otlp.total("acme.agent.approval.pending.age") < 1000
    [pending] = rig.otlp.points("acme.agent.approval.pending")
    assert (pending.resource["service.name"], pending.resource["environment"]) == ("desk", "test")
    assert rig.otlp.span("acme.agent.run", {"acme.run.id": first})
    assert b"base14" not in b"".join(rig.otlp.bodies)

    assert rig.otlp.total("acme.agent.sweep.age") < 500

    def reports_a_stale_sweep():
        Pulse("sweep", earlier).save()
        return rig.otlp.total("acme.agent.sweep.age") >= 500

    eventually(reports_a_stale_sweep)


def test_only_one_process_in_an_interval_has_the_turn_to_report(clock):
    Pulse.objects.all().delete()
    for _ in range(2):
        assert sorted(at_once(*[lambda: gauges.take_turn(60)] * 4)) == [False, False, False, True]
        clock.shift(61)


def test_a_sweep_is_noted_but_not_every_one(monkeypatch):
    monkeypatch.setattr(gauges, "_next_note", 0)
    Pulse.objects.all().delete()
    sweeper.sweep()
    noted = Pulse.objects.get(name="sweep").at

    gauges.note_sweep()

    assert Pulse.objects.get(name="sweep").at == noted


def test_processes_that_start_together_can_each_be_the_first():
    for _ in range(10):
        Pulse.objects.all().delete()
        assert at_once(*[health.trial_write] * 4) == [None] * 4
        assert Pulse.objects.count() == 1
