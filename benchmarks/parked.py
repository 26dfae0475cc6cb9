"""What parked runs hold on to, and how long it takes when they all expire at one moment."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
from django.utils import timezone

from agent.models import Run, State
from approvals.models import Approval, Case
from benchmarks import history, visitors
from benchmarks.gated import strand
from benchmarks.rig import Http, Rig, cpu_seconds
from tests.support.api import Api

AT_ONCE = 16
WARM_UP = 500


def park(server, client, refs):
    """Returns the server's threads, connections and megabytes, once it is idle again."""

    def drive(first):
        with closing(Http(server.port)) as http:
            for ref in refs[first::AT_ONCE]:
                assert visitors.ask(http, client, ref)

    with ThreadPoolExecutor(AT_ONCE) as pool:
        list(pool.map(drive, range(AT_ONCE)))
    history.settle()
    time.sleep(3)
    process = psutil.Process(server.pid)
    connections = sum(bool(one.raddr) for one in process.net_connections())
    return process.num_threads(), connections, process.memory_info().rss / 1e6


def measure(runs=10_000):
    refs, client = strand(WARM_UP + runs), Api("operator", "client")
    with Rig() as rig:
        server = rig.product(APPROVAL_TIMEOUT_SECONDS=86_400)
        before, after = park(server, client, refs[:WARM_UP]), park(server, client, refs[WARM_UP:])
        yield (
            f"{runs:,} more parked runs, after {WARM_UP} that fill the pools",
            f"Threads {before[0]} to {after[0]}, connections {before[1]} to {after[1]}, "
            f"memory {after[2] - before[2]:+.1f} MB",
        )

        began, cpu = time.perf_counter(), cpu_seconds(server.pid)
        Approval.objects.update(expires_at=timezone.now())
        while Run.objects.filter(finished_at=None).exists():
            assert time.perf_counter() - began < 1800, "runs are stuck"
            time.sleep(0.5)
        seconds, cpu = time.perf_counter() - began, cpu_seconds(server.pid) - cpu
    answered = Run.objects.filter(state=State.COMPLETED).exclude(reply="")
    expired = Approval.objects.filter(outcome="expired")
    assert answered.count() == expired.count() == Case.objects.count() == len(refs)
    yield (
        f"All {len(refs):,} expired, each with its traveller answered and a case opened",
        f"{seconds:.0f} s, at {cpu * 1000 / len(refs):.1f} ms CPU each",
    )
