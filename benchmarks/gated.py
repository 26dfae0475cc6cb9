"""One gated run (message, park, approve, purchase, reply) on PostgreSQL, beside the peers."""

import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import cycle
from statistics import median

from django.db import connection
from django.template.defaultfilters import pluralize

from benchmarks.rig import ROOT, Http, Rig, cpu_seconds, p95
from rebooking.demo import records
from rebooking.travel.models import Booking, Change, Leg
from tests.support.api import Api

AT_ONCE = 16
PEERS_PYTHON = ROOT / ".tools/peers/bin/python"
OURS = "agent-rebooking"
UNTRACED = f"{OURS}, with no telemetry"


@dataclass
class Contender:
    name: str
    process: object
    prefix: str = ""
    """Which of a peer's recipes. We have only one."""


def one(sql, *parameters):
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchone()[0] if cursor.description else None


def strand(travellers):
    """A cancelled flight and four others on each of 100 routes, and a hotel at each airport."""
    origins = ["LHR", "CDG", "AMS", "FRA", "MAD", "FCO", "DUB", "CPH", "ZRH", "LIS"]
    destinations = ["JFK", "ORD", "ATL", "DEN", "SEA", "YYZ", "MEX", "BOS", "PHX", "MSP"]
    routes = [f"{origin}-{destination}" for origin in origins for destination in destinations]
    flights = {
        (route, 480): [(f"{route}-{n}", f"{8 + 2 * n:02}:00", 530 + 90 * n) for n in range(5)]
        for route in routes
    }
    records.add_flights(flights, seats=travellers)
    records.add_hotels((f"HTL-{code}", f"Hotel {code}", 120) for code in origins + destinations)
    refs = [f"XY-{number:04}" for number in range(travellers)]
    Booking.objects.bulk_create(Booking(ref=ref, surname="Example", passengers=1) for ref in refs)
    Leg.objects.bulk_create(
        Leg(booking_id=ref, position=0, flight_id=f"{route}-0")
        for ref, route in zip(refs, cycle(routes))
    )
    return refs


class Track:
    """The data, model and collector that all contenders share."""

    def __init__(self, rig: Rig, travellers):
        self.refs = iter(strand(travellers))
        self.client, self.reviewer = Api("operator", "client"), Api("reviewer", "reviewer")
        self.stand_ins = rig.uvicorn("benchmarks.stand_ins:app")
        self.environment = {
            "OPENAI_BASE_URL": f"http://127.0.0.1:{self.stand_ins.port}/v1",
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{self.stand_ins.port}",
            "LLM_PROVIDER": "openai",
            "LLM_MODEL": "instant",
        }

    def gated_run(self, http, ref, prefix=""):
        body = {"message": "My flight was cancelled. The earliest, please.", "bookingRef": ref}
        card = http.json("POST", f"{prefix}/runs", body, **self.client.headers)["pendingApproval"]
        path = f"{prefix}/approvals/{card['approvalId']}"
        run = http.json("POST", path, {"approved": True}, **self.reviewer.headers)["run"]
        assert (card["amount"], run["state"]) == (620, "completed"), run

    def lap(self, contender, runs):
        """`runs` gated runs, so many at once. Returns what they used."""
        refs = iter([next(self.refs) for _ in range(runs)])

        def drive(_):
            with closing(Http(contender.process.port, Prefer="wait=60")) as http:
                for ref in refs:
                    self.gated_run(http, ref, contender.prefix)

        position, before = one("SELECT pg_current_wal_insert_lsn()"), self.meters(contender)
        started = time.perf_counter()
        with ThreadPoolExecutor(AT_ONCE) as pool:
            list(pool.map(drive, range(AT_ONCE)))
        seconds = time.perf_counter() - started
        used = self.meters(contender) - before
        assert used["charges"] == runs
        used["commits"] = one(
            "SELECT count(*) FROM pg_get_wal_records_info_till_end_of_wal(%s) "
            "WHERE record_type = 'COMMIT'"
            if connection.pg_version < 160000
            else "SELECT count(*) FROM pg_get_wal_records_info(%s, 'FFFFFFFF/FFFFFFFF') "
            "WHERE record_type = 'COMMIT'",
            position,
        )
        return {"rate": runs / seconds, **{name: used[name] / runs for name in METERS}}

    def counts(self):
        with closing(Http(self.stand_ins.port)) as http:
            return Counter(http.json("GET", "/counts"))

    def meters(self, contender):
        found = self.counts()
        found["charges"] = Change.objects.count() + one("SELECT count(*) FROM peer_charges")
        found["statements"] = one(
            "SELECT sum(calls)::int FROM pg_stat_statements WHERE query !~ '^(BEGIN|COMMIT)'"
        )
        found["cpu"] = cpu_seconds(contender.process.pid) * 1000
        postmaster = one("SELECT split_part(pg_read_file('postmaster.pid'), E'\\n', 1)::int")
        found["database cpu"] = cpu_seconds(postmaster) * 1000
        return found


METERS = ["cpu", "database cpu", "model calls", "statements", "commits"]


def ours_only(rig, track):
    untraced = {name: value for name, value in track.environment.items() if "OTEL" not in name}
    return [
        Contender(OURS, rig.product(**track.environment)),
        Contender(UNTRACED, rig.product(**untraced)),
    ]


def peers(rig, track):
    langgraph, framework = (
        rig.uvicorn(f"benchmarks.peers.{name}:app", PEERS_PYTHON, **track.environment)
        for name in ("with_langgraph", "with_agent_framework")
    )
    return [
        Contender("LangGraph", langgraph, "/plain"),
        Contender("Agent Framework", framework, "/plain"),
        Contender("LangGraph, `exit` durability", langgraph, "/exit"),
        Contender("LangGraph, equal model calls", langgraph, "/shortcut"),
        Contender("LangGraph, equal model calls, `exit`", langgraph, "/shortcut-exit"),
        Contender("Agent Framework, equal model calls", framework, "/shortcut"),
    ]


def side_by_side(track, contenders, laps, runs):
    for extension in ("pg_stat_statements", "pg_walinspect"):
        one(f"CREATE EXTENSION IF NOT EXISTS {extension}")
    one("CREATE TABLE peer_charges (booking_ref text, amount numeric)")
    results = defaultdict(list)
    for number in range(laps + 1):
        for contender in contenders:
            lap = track.lap(contender, runs if number else 2 * AT_ONCE)
            if number:  # The first warms up.
                results[contender.name].append(lap)
        one("ANALYZE")

    for contender in contenders:
        name, timed = contender.name, results[contender.name]
        ours = median(lap["rate"] for lap in results[OURS])
        rates = sorted(lap["rate"] for lap in timed)
        each = {meter: median(lap[meter] for lap in timed) for meter in METERS}
        ratio = f"; we are at **{ours / median(rates):.2f}x**" if contender.prefix else ""
        calls = round(each["model calls"])
        yield (
            f"Gated run, {AT_ONCE} at once: {name}",
            f"{median(rates):.1f} runs/s ({rates[0]:.1f} to {rates[-1]:.1f}){ratio}. Each: "
            f"{each['cpu']:.1f} ms CPU + {each['database cpu']:.1f} in PostgreSQL, "
            f"{calls} model call{pluralize(calls)}, {each['statements']:.0f} statements, "
            f"{each['commits']:.1f} commits",
        )


def slow_model(rig, track, seconds, a_second=10):
    server = rig.product(**{**track.environment, "LLM_MODEL": "slow"})
    before = track.counts()
    start = time.perf_counter() + 0.5

    def traveller(number, ref):
        """Its time counts from when it was due to start, so a backlog would show."""
        due = start + number / a_second
        time.sleep(max(0, due - time.perf_counter()))
        with closing(Http(server.port, Prefer="wait=60")) as http:
            track.gated_run(http, ref)
        return time.perf_counter() - due

    with ThreadPoolExecutor(100) as pool:
        times = list(pool.map(traveller, range(seconds * a_second), track.refs))
    calls = (track.counts() - before)["model calls"] // len(times)
    shares = [(took - calls) * 1000 for took in times]  # Each call took the model one second.
    yield (
        f"Our share of a run, with a 1 s model and {a_second} new runs a second for {seconds} s",
        f"p95 {p95(shares):.0f} ms, and {p95(shares[-10 * a_second :]):.0f} ms in the last 10 s",
    )


def measure(quick=False, ours=False):
    laps, runs, seconds = (3, 80, 15) if quick else (5, 160, 60)
    with Rig() as rig:
        track = Track(rig, 8 * (laps * runs + 2 * AT_ONCE) + 10 * seconds)
        with Rig() as racers:
            contenders = ours_only(racers, track) + ([] if ours else peers(racers, track))
            yield from side_by_side(track, contenders, laps, runs)
        if not ours:
            yield from slow_model(rig, track, seconds)
