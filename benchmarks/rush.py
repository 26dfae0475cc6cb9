"""The rush: a storm's travellers arrive together, with five desks open and a reviewer approving."""

import argparse
import asyncio
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from importlib import import_module
from itertools import cycle
from pathlib import Path

import django
import psutil
import uvloop

from benchmarks import crowd, storm
from benchmarks.crowd import Browser, Tally
from benchmarks.rig import Rig, cpu_seconds, free_port, p95, scratch_database

DESKS = 5
USUAL_OPEN_FILES = 1024
# How long the last to arrive get for their answer.
GRACE_SECONDS = 15
AT_ONCE_FOR_BEST_RATE = 32
MOST_A_SECOND = 400


class Site(Rig):
    """The storm, its staff and the product's processes. Django must be set up."""

    def open(self, folder, travellers, servers):
        from benchmarks import visitors
        from tests.support.api import Api

        self.people = iter(storm.load(folder, travellers))
        self.reviewer, self.client = Api("reviewer", "reviewer"), Api("till", "client")
        self.desks = [visitors.staff(Api(f"desk{n}", "reviewer").user) for n in range(DESKS)]
        shared, self.processes = {}, []
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (USUAL_OPEN_FILES, hard))
        if os.environ["DATABASE_URL"]:
            port = free_port()
            self.start("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "")
            shared = {"REDIS_URL": f"redis://127.0.0.1:{port}/0"}
            self.processes += [self.product(c, **shared) for c in ("worker", "sweep_approvals")]
        self.servers = [self.product(**shared) for _ in range(servers)]
        self.processes += self.servers
        self.ports = cycle(server.port for server in self.servers)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        return self

    def staff(self, tally):
        desks = [crowd.desk(next(self.ports), tally, desk["Cookie"]) for desk in self.desks]
        reviewer = crowd.reviewer(next(self.ports), tally, self.reviewer.headers)
        return [asyncio.create_task(work) for work in (*desks, reviewer)]

    def arrival(self, tally, **more):
        visit = crowd.traveller(next(self.ports), tally, *next(self.people), **more)
        return asyncio.create_task(visit)

    def cpu_seconds(self):
        return sum(cpu_seconds(process.pid) for process in self.processes)

    def megabytes(self):
        return max(psutil.Process(server.pid).memory_info().rss for server in self.servers) / 2**20


async def dismiss(tasks):
    """Ends them. Returns words for those that had failed by themselves, if any did."""
    for task in tasks:
        task.cancel()
    ends = await asyncio.gather(*tasks, return_exceptions=True)
    failures = Counter(repr(end)[:80] for end in ends if isinstance(end, Exception))
    return "".join(f"; {count} visits FAILED with {words}" for words, count in failures.items())


async def arrive(site, a_second, seconds, grace):
    """At an even rate, however the site copes."""
    tally, began, count = Tally(), time.monotonic(), round(a_second * seconds)
    tasks, megabytes = site.staff(tally), 0
    for number in range(count):
        await asyncio.sleep(began + number / a_second - time.monotonic())
        tasks.append(site.arrival(tally))
        if number % 50 == 0:
            megabytes = max(megabytes, site.megabytes())
    while len(tally.finished) < count and time.monotonic() < began + seconds + grace:
        await asyncio.sleep(0.1)
    return tally, max(megabytes, site.megabytes()), await dismiss(tasks)


async def best_rate(site, seconds):
    """Travellers answered in a second, when each answer lets the next one in."""
    tally, places = Tally(), asyncio.Semaphore(AT_ONCE_FOR_BEST_RATE)
    tasks, end = site.staff(tally), time.monotonic() + seconds
    while time.monotonic() < end:
        await asyncio.wait_for(places.acquire(), 60)
        tasks.append(site.arrival(tally, on_answer=places.release))
    return len(tally.finished) / seconds, await dismiss(tasks)


async def steady(site, seconds, in_two_minutes):
    count, cpu = round(in_two_minutes * seconds / 120), site.cpu_seconds()
    tally, megabytes, failures = await arrive(site, in_two_minutes / 120, seconds, GRACE_SECONDS)
    return (
        f"{len(tally.finished):,} of {count:,} answered in {seconds} s, {tally.errors} 5xx, "
        f"{tally.waiting_pages} waiting pages; p95 {p95(tally.seconds):.2f} s a request and "
        f"{p95(tally.taps):.2f} s from tap to outcome ({len(tally.taps):,} taps, "
        f"{len(tally.decisions):,} decisions); {tally.sockets:,} sockets, {megabytes:.0f} MB, "
        f"{(site.cpu_seconds() - cpu) * 1000 / count:.0f} ms CPU a traveller{failures}"
    )


async def capacity(site, seconds):
    best, failures = await best_rate(site, seconds / 4)
    return f"{best:.0f} travellers a second{failures}"


async def overload(site, seconds):
    best, failures = await best_rate(site, seconds / 4)
    await asyncio.sleep(2)
    tally, megabytes, more = await arrive(site, min(5 * best, MOST_A_SECOND), seconds / 4, grace=0)
    rate = len(tally.finished) / (seconds / 4)
    return (
        f"{min(5 * best, MOST_A_SECOND):.0f} arrive a second and {rate:.0f} finish, "
        f"{rate / best:.0%} of the best {best:.0f}; decisions p95 {p95(tally.decisions):.2f} s; "
        f"{tally.waiting_pages:,} waiting pages, {tally.errors} 5xx, {megabytes:.0f} MB"
        f"{failures}{more}"
    )


async def long_polls(site, seconds, count=1000):
    server, tally = psutil.Process(site.servers[0].pid), Tally()

    def program(user):
        return Browser(next(site.ports), tally, **user.headers, **{"Content-Type": "text/json"})

    till, reviewer, asked = program(site.client), program(site.reviewer), []
    for number in range(count):
        call = {"tool": "refund", "arguments": {}, "subject": f"order {number}"}
        asked.append(json.loads((await till.fetch("/gate/requests", json.dumps(call)))[1]))

    async def poll(request):
        path = f"/gate/requests/{request['requestId']}"
        _, text = await program(site.client).fetch(path, Prefer="wait=60")
        assert json.loads(text)["outcome"] == "approved", text
        return time.monotonic()

    before = server.num_threads()
    polls = [asyncio.create_task(poll(request)) for request in asked]
    await asyncio.sleep(8)
    assert not any(poll.done() for poll in polls)
    cpu = site.cpu_seconds()
    await asyncio.sleep(2)
    threads, share, delays = server.num_threads(), (site.cpu_seconds() - cpu) / 2, []
    for request, answer in zip(asked, polls, strict=True):
        began = time.monotonic()
        await reviewer.fetch(f"/approvals/{request['approvalId']}", '{"approved": true}')
        delays.append(await answer - began)
    return (
        f"{threads} threads ({before} before), {share:.0%} of a core, {site.megabytes():.0f} MB; "
        f"p95 {p95(delays) * 1000:.0f} ms from sending a decision to its poll's answer"
    )


# Name: the work, the servers on PostgreSQL (or 0 for SQLite), and what measures it.
SCENARIOS = {
    "1500": ("1,500 travellers in two minutes", 0, steady, 1500),
    "3000": ("3,000 travellers in two minutes", 0, steady, 3000),
    "overload": ("Five times the best rate", 0, overload),
    "long-polls": ("1,000 long polls", 0, long_polls),
    "postgres-1500": ("1,500 travellers in two minutes", 1, steady, 1500),
    "postgres-3000": ("3,000 travellers in two minutes", 1, steady, 3000),
    "one-server": ("The best rate", 1, capacity),
    "two-servers": ("The best rate", 2, capacity),
}
QUICK = ["1500", "overload", "postgres-1500"]
SETUPS = ["SQLite", "PostgreSQL and Redis", "PostgreSQL, Redis and two servers"]


def run(name, seconds):
    work, servers, measure, *crowd_size = SCENARIOS[name]
    if not servers:
        os.environ["TEST_DATABASE_URL"] = ""
    elif not os.environ.get("TEST_DATABASE_URL"):
        sys.exit(f"{name} needs PostgreSQL: use `make bench`, or set TEST_DATABASE_URL.")
    travellers = max(
        crowd_size, default=1 if measure is long_polls else MOST_A_SECOND * seconds // 2
    )
    with tempfile.TemporaryDirectory() as folder, scratch_database(Path(folder)), Site() as site:
        django.setup()
        import_module("rebooking.management.base").migrate()
        site.open(Path(folder), travellers, servers or 1)
        measured = uvloop.run(measure(site, seconds, *crowd_size))
    print(f"| {work}, {SETUPS[servers]} | {measured} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", nargs="?", choices=SCENARIOS, help="Only this one.")
    parser.add_argument("--seconds", type=int, help="A shorter rush, at the same rates.")
    parser.add_argument("--quick", action="store_true", help="Three scenarios, for 20 seconds.")
    options = parser.parse_args()
    seconds = min(options.seconds or (20 if options.quick else 120), 120)
    if options.scenario:
        run(options.scenario, seconds)
        return
    for name in QUICK if options.quick else SCENARIOS:
        command = [sys.executable, "-m", "benchmarks.rush", name, f"--seconds={seconds}"]
        subprocess.run(command, check=True)


if __name__ == "__main__":
    main()
