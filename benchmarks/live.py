"""From a change to the open pages that show it."""

import time
from contextlib import ExitStack, closing
from datetime import datetime

from benchmarks import visitors
from benchmarks.gated import strand
from benchmarks.rig import Http, Rig, cpu_seconds, p95
from benchmarks.visitors import Tab
from tests.support.api import Api

DESKS = 100


def to_the_traveller(http, port, client, refs):
    reviewer, decided, booked = Api("reviewer", "reviewer"), [], []
    for ref in refs:
        card = visitors.ask(http, client, ref)
        with ExitStack() as tabs:
            tab = Tab(tabs, port, "/", "/chat/live", visitors.traveller(ref, "Example"))
            time.sleep(0.2)
            path, began = f"/approvals/{card['approvalId']}", time.time()
            http.json("POST", path, {"approved": True}, **reviewer.headers)
            decided.append((tab.shows("Approved. Booking", "Flight booked") - began) * 1000)
            booked.append((tab.shows("Flight booked") - began) * 1000)
    yield (
        "A decision, from sending it to the traveller's open page",
        f"p95 {p95(decided):.0f} ms, and {p95(booked):.0f} ms until the page has the new flight",
    )


def to_the_desks(rig, http, server, client, refs):
    """Each desk is another reviewer's, and the new request joins 30 others."""
    for ref in refs[:30]:
        visitors.ask(http, client, ref)
    people = [visitors.staff(Api(f"reviewer{n}", "reviewer").user) for n in range(DESKS)]
    tabs = [Tab(rig, server.port, "/desk/", "/desk/live/queue", headers) for headers in people]
    delays, cpu = [], cpu_seconds(server.pid)
    for ref in refs[30:]:
        time.sleep(2)
        card = visitors.ask(http, client, ref)
        parked = datetime.fromisoformat(card["requestedAt"]).timestamp()
        delays += [(tab.shows(card["approvalId"]) - parked) * 1000 for tab in tabs]
        http.close()
    cpu = (cpu_seconds(server.pid) - cpu) * 1000 / len(delays)
    yield (
        f"A new request, from parking to its row on {DESKS} open desks",
        f"p95 {p95(delays):.0f} ms, at {cpu:.1f} ms CPU a desk",
    )


def measure():
    refs, client = strand(100), Api("operator", "client")
    with Rig() as rig:
        server = rig.product()
        http = rig.enter_context(closing(Http(server.port)))
        yield from to_the_traveller(http, server.port, client, refs[:60])
        yield from to_the_desks(rig, http, server, client, refs[60:])
