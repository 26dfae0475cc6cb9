"""A measurement, not a test: `.venv/bin/pytest -s tests/telemetry/cost.py`. Linux only."""

import os
import time
from pathlib import Path
from statistics import median

import httpx

from agent.models import Run
from approvals.models import Approval
from tests.support.otlp import Receiver
from tests.telemetry.rig import booking

ROUNDS, RUNS = 7, 15


def cpu_seconds(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def wait_for(run_id, state):
    while not Run.objects.filter(pk=run_id, state=state).exists():
        time.sleep(0.01)


def gated_run(http, operator, reviewer):
    body = {"message": "Put me on the cheapest flight", "bookingRef": booking()}
    run_id = http.post("/runs", json=body, headers=operator.headers).json()["runId"]
    wait_for(run_id, "pending_approval")
    approval = Approval.objects.get(run_id=run_id)
    http.post(f"/approvals/{approval.pk}", json={"approved": True}, headers=reviewer.headers)
    wait_for(run_id, "completed")


def test_cpu_for_each_gated_run(operator, reviewer, serve):
    with Receiver() as otlp:
        exporting = serve(OTEL_EXPORTER_OTLP_ENDPOINT=otlp.url, OTEL_BSP_SCHEDULE_DELAY=500)
        costs = {serve(): [], exporting: []}
        for _ in range(ROUNDS):
            for server, rounds in costs.items():
                before = cpu_seconds(server)
                with httpx.Client(base_url=server.url) as http:
                    for _ in range(RUNS):
                        gated_run(http, operator, reviewer)
                time.sleep(0.6)  # The last batch's export counts too.
                rounds.append((cpu_seconds(server) - before) / RUNS * 1000)
        off, on = (median(rounds) for rounds in costs.values())
        spans = len(otlp.spans) / (ROUNDS * RUNS)
        print(f"\nCPU ms a run: {off:.1f} off, {on:.1f} on. {spans:.0f} spans a run.")
        assert exporting.stop() == 0
