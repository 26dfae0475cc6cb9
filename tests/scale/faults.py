"""Two each of web, worker and sweeper, under load, while everything beneath them breaks.

It restarts its PostgreSQL, so it runs apart from the other tests: `make faults`.
"""

import os
import signal
import subprocess
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import cycle
from threading import Event

import httpx
from django.db import connection
from websockets.sync.client import connect

from agent.models import Run
from approvals.models import Approval
from rebooking.travel.models import Change
from tests.support.model_server import ModelServer
from tests.support.otlp import Receiver
from tests.support.processes import eventually
from tests.support.rules import check_rules
from tests.support.scripts import rebook
from tests.support.stories import at_once, strand

TRAVELLERS = 1000
IN_FLIGHT = 12
RECOVERY_SECONDS = 30


class Model:
    """Asks for the same flight for everyone. Clear `answering` to catch passes in mid-call."""

    def __init__(self):
        self.answering = Event()
        self.answering.set()

    def __call__(self, request):
        self.answering.wait()
        calls = [call for said in request["messages"] for call in said.get("tool_calls", [])]
        has_asked = any(call["function"]["name"] == "rebook" for call in calls)
        return "Done." if has_asked else rebook("FL-301")

    def catch_passes(self, load):
        self.answering.clear()
        for _ in range(8):
            load.ask()
        eventually(lambda: Run.objects.exclude(lease=None).count() >= 8)


class Load:
    """A client and a reviewer, who take turns at the servers and try again only after a 503."""

    def __init__(self, servers, refs, operator, reviewer):
        self.refs = iter(refs)
        self.urls = cycle([server.url for server in servers])
        self.operator, self.reviewer = operator, reviewer
        self.http = httpx.Client(timeout=60)
        self.accepted, self.approved = set(), []
        self.arrivals_end, self.shift_ends = Event(), Event()

    def call(self, user, method, path, body=None, **headers):
        def answered():
            url = next(self.urls) + path
            answer = self.http.request(method, url, json=body, headers=user.headers | headers)
            return answer.status_code != 503 and [answer]

        return eventually(answered, 60)[0]

    def ask(self):
        ref = next(self.refs)
        body = {"message": "The cheapest flight, please", "bookingRef": ref}
        answer = self.call(self.operator, "POST", "/runs", body, **{"Idempotency-Key": ref})
        self.accepted.add(answer.raise_for_status().json()["runId"])

    def arrive(self):
        while not self.arrivals_end.wait(0.1):
            # A slow machine gets a lighter load, and not a longer backlog.
            if len(self.accepted) - len(self.approved) < IN_FLIGHT:
                self.ask()

    def review(self):
        while not self.shift_ends.wait(0.1):
            for card in self.call(self.reviewer, "GET", "/approvals").raise_for_status().json():
                path = f"/approvals/{card['approvalId']}"
                answer = self.call(self.reviewer, "POST", path, {"approved": True})
                if answer.status_code != 409:
                    self.approved.append(answer.raise_for_status().json()["approvalId"])


def pg_ctl(*arguments):
    connection.close()
    subprocess.run([os.environ["TEST_PG_CTL"], *arguments], check=True)


def more_are_bought():
    before = Change.objects.count()
    eventually(lambda: Change.objects.count() >= before + 5)


def hears_of_changes(page):
    with suppress(TimeoutError):
        while page.recv(0):
            pass
    eventually(lambda: page.recv(30) == "changed")


def test_every_accepted_run_ends_once(demo, operator, reviewer, client, serve, redis, daemons):
    refs, model = strand(TRAVELLERS), Model()
    client.force_login(reviewer.user)
    cookie = {"Cookie": f"sessionid={client.cookies['sessionid'].value}"}

    with ModelServer() as llm, Receiver() as otlp, ThreadPoolExecutor() as users:
        llm.afterwards = model
        shared = {**llm.environment(), **otlp.environment, "OTEL_METRIC_EXPORT_INTERVAL": 60_000}
        *webs, (doomed, *others) = at_once(
            *[partial(serve, REDIS_URL=redis.url, **shared)] * 2,
            partial(daemons, *["worker", "sweep_approvals"] * 2, **shared),
        )
        load = Load(webs, refs, operator, reviewer)
        arriving, reviewing = users.submit(load.arrive), users.submit(load.review)
        try:
            more_are_bought()

            model.catch_passes(load)
            doomed.kill()
            model.answering.set()
            more_are_bought()

            others[1].process.send_signal(signal.SIGSTOP)  # So that the flush has hints to lose.
            for _ in range(3):
                load.ask()
            eventually(lambda: redis.queued("new") >= 2)
            redis.client.flushall()
            others[1].process.send_signal(signal.SIGCONT)
            more_are_bought()

            socket_url = f"{webs[0].url.replace('http', 'ws')}/desk/live"
            with connect(socket_url, origin=webs[0].url, additional_headers=cookie) as page:
                hears_of_changes(page)
                redis.kill()
                time.sleep(3)
                for web in webs:
                    assert web.call(reviewer, "GET", "/approvals").status_code == 200
                redis.start()
                more_are_bought()
                hears_of_changes(page)

            model.catch_passes(load)
            pg_ctl("stop", "--mode", "immediate")
            model.answering.set()
            for web in webs:
                assert httpx.get(f"{web.url}/health", timeout=30).status_code == 503
                assert httpx.get(f"{web.url}/desk/", headers=cookie, timeout=30).status_code == 503
            pg_ctl("start")
            returned = time.monotonic()

            load.arrivals_end.set()
            arriving.result()
            left = RECOVERY_SECONDS - (time.monotonic() - returned)
            eventually(lambda: not Run.objects.filter(finished_at=None).exists(), left)
            seconds = time.monotonic() - returned
        finally:
            for event in (model.answering, load.arrivals_end, load.shift_ends):
                event.set()
        reviewing.result()
        load.http.close()
        assert at_once(*[one.stop for one in (*webs, *others)]) == [0] * 5
        assert not [one for one in (*webs, *others) if "Exception in thread" in one.log.read_text()]

    check_rules()
    runs = {str(run.pk): run for run in Run.objects.all()}
    cut_short = sum(run.passes > 2 for run in runs.values())
    print(f"\n{len(runs)} runs, {cut_short} with extra passes; all ended {seconds:.1f} s after")
    assert cut_short
    assert set(runs) == load.accepted
    assert {run.state for run in runs.values()} == {"completed"}
    assert Counter(Change.objects.values_list("booking", flat=True)) == Counter(refs[: len(runs)])
    assert len(set(load.approved)) == len(load.approved)
    assert set(load.approved) <= {str(a.pk) for a in Approval.objects.filter(outcome="approved")}

    traces = defaultdict(set)
    for span in otlp.find("base14.agent.run") + otlp.find("base14.agent.resume"):
        traces[span.attributes["base14.run.id"]].add(span.trace_id)
    assert len(traces) >= len(runs) - 10  # The killed worker took its last spans with it.
    for run_id, found in traces.items():
        assert found == {runs[run_id].trace["traceparent"].split("-")[1]}
    assert {s.trace_id for s in otlp.find("execute_tool rebook")} <= set().union(*traces.values())
