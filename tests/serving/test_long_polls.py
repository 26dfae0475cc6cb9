"""Waiting for a decision costs a connection, and no thread."""

import http.client
import json
import select
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import psutil
import pytest
from django.db import connection

from approvals import decisions, programs
from approvals.api import long_poll
from approvals.models import Approval
from tests.support.processes import MANAGE, eventually

CALL = {"tool": "refund", "arguments": {}, "subject": "order 7"}


@pytest.fixture
def asked(operator):
    return operator.post("/gate/requests", CALL).json()


@pytest.fixture
def polls(operator, asked):
    """`polls(server, 3)` sends long polls, and returns their connections."""

    def send(server, count, seconds=60):
        for _ in range(count):
            client = http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=30)
            opened.enter_context(closing(client))
            headers = {**operator.headers, "Prefer": f"wait={seconds}"}
            client.request("GET", f"/gate/requests/{asked['requestId']}", headers=headers)
            yield client

    with ExitStack() as opened:
        yield lambda *arguments: list(send(*arguments))


def answered(polls):
    readable = select.poll()
    for poll in polls:
        readable.register(poll.sock, select.POLLIN)
    ready = dict(readable.poll(0))
    return [poll for poll in polls if poll.sock.fileno() in ready]


def outcome(poll):
    return json.load(poll.getresponse()).get("outcome")


def test_long_polls_hold_no_threads_and_leave_files_for_other_work(serve, polls, asked, reviewer):
    limited = ["sh", "-c", 'ulimit -Sn 256 && ulimit -Hn 656 && exec "$@"', "sh"]
    server = serve(program=[*limited, sys.executable, MANAGE])
    assert [outcome(poll) for poll in polls(server, 1, 1)] == ["pending"]
    waiting = polls(server, 290)
    # It stands behind them in line, so by its answer they all wait.
    assert [outcome(poll) for poll in polls(server, 1, 1)] == ["pending"]
    assert not answered(waiting)
    assert psutil.Process(server.process.pid).num_threads() < 80

    more = polls(server, 20)
    refusal = eventually(lambda: answered(more))[0].getresponse()
    assert refusal.status == 429
    assert int(refusal.headers["Retry-After"]) > 0
    assert server.call(reviewer, "GET", "/approvals").status_code == 200

    reviewer.approve(Approval.objects.get())  # In another process than the server.
    assert {outcome(poll) for poll in waiting} == {"approved"}
    assert "Traceback" not in server.output()


def test_a_commit_wakes_its_own_process_without_the_poll(asked, reviewer, monkeypatch):
    monkeypatch.setattr(long_poll.Watch, "_poll", lambda watch: None)
    monkeypatch.setattr(programs.ANSWERED, "_is_polling", False)
    approval = Approval.objects.get()

    def wait():
        with closing(connection):
            return programs.ANSWERED.wait(approval.pk, 60)

    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(wait)
        eventually(lambda: approval.pk in programs.ANSWERED._waiters)
        decisions.approve(approval.pk, actor=reviewer.actor)
        assert waiting.result(20).outcome == "approved"
