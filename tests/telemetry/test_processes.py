"""Traces that outlive their processes, and processes that outlive their collector."""

from datetime import timedelta

from django.utils import timezone

from approvals.models import Approval
from tests.support.model_server import Hangs
from tests.support.processes import eventually, manage
from tests.support.scripts import rebook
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
)

AN_HOUR = 3_600_000
ONLY_AT_EXIT = dict.fromkeys(
    ["OTEL_BSP_SCHEDULE_DELAY", "OTEL_BLRP_SCHEDULE_DELAY", "OTEL_METRIC_EXPORT_INTERVAL"], AN_HOUR
)


def test_a_run_killed_while_parked_completes_in_its_own_trace_with_one_charge(rig):
    ref = booking()
    run = rig.start().park(rebook("FL-301"), ref=ref)
    [first], [requested] = rig.spans(run, RUN), rig.spans(run, REQUESTED)
    rig.server.kill()

    rig.start(**ONLY_AT_EXIT).decide(run)
    rig.until(run)
    assert not rig.otlp.find(RESUME)
    assert rig.server.stop() == 0

    [second] = rig.spans(run, RESUME)
    assert (second.trace_id, second.parent_id) == (first.trace_id, first.parent_id)
    assert second.resource["service.instance.id"] != first.resource["service.instance.id"]
    assert len(rig.spans(run, "tools/call rebook")) == 1
    assert rig.decided(run).links == [(first.trace_id, requested.id)]
    assert rig.otlp.total(WAIT, {OUTCOME: "approved"}) == 1
    assert charges(ref) == [620]


def test_a_separate_sweep_expires_a_request_and_flushes(rig):
    run = rig.start().park(rebook("FL-301"), ref=booking())
    rig.server.stop()
    now = timezone.now()
    Approval.objects.filter(run_id=run["runId"]).update(
        waiting_since=now - timedelta(seconds=2000), expires_at=now
    )

    # Whatever share of traces is kept, the expiry of a kept one is.
    few = {"OTEL_TRACES_SAMPLER": "parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG": 0}
    environment = {**rig.otlp.environment, **ONLY_AT_EXIT, **few, "APPROVAL_TIMEOUT_SECONDS": 2000}
    assert manage("sweep_approvals", "--once", **environment).returncode == 0

    [decided], [requested] = rig.otlp.find(DECIDED), rig.otlp.find(REQUESTED)
    assert (decided.parent_id, decided.attributes[OUTCOME]) == ("", "expired")
    assert rig.otlp.outline(decided.trace_id) == [DECIDED]
    assert decided.links == [(requested.trace_id, requested.id)]
    assert rig.otlp.total(COUNT, {OUTCOME: "expired"}) == 1
    [wait] = rig.otlp.points(WAIT, {OUTCOME: "expired"})
    assert wait.data.explicit_bounds[-3:] == [900, 1800, 3600]
    assert wait.data.bucket_counts[-2:] == [1, 0]

    assert rig.start().until(run)["outcome"] == "expired"
    assert (len(rig.spans(run, RESUME)), rig.errors(run)) == (1, {})
    assert rig.spans(run, "execute_tool rebook") == rig.spans(run, "tools/call rebook") == []


def test_a_run_out_of_time_marks_only_its_pass(rig):
    run = rig.start(RUN_TIMEOUT_SECONDS=1).say(Hangs(), ref=booking(), until="failed")
    # The abandoned request may end after the pass.
    eventually(lambda: len(rig.spans(run, "POST")) >= len(rig.model.requests))

    assert rig.errors(run) == {RUN: "RunTimedOut"}
    assert rig.error_log(run).span_id == rig.spans(run, RUN)[0].id
    assert rig.error_log(run).body.endswith("the run exceeded RUN_TIMEOUT_SECONDS")


def test_a_collector_that_hangs_holds_up_neither_a_run_nor_the_exit(rig):
    rig.otlp.answering.clear()
    rig.start(OTEL_EXPORTER_OTLP_TIMEOUT=AN_HOUR)
    rig.say(rebook("FL-201"), ref=booking(BERLIN))
    eventually(lambda: rig.otlp.spans and rig.otlp.history)

    ref = booking(BERLIN)
    rig.say(rebook("FL-201"), ref=ref)

    assert charges(ref) == [180]
    assert rig.server.stop() == 0
