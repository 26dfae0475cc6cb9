import resource

import httpx
import psutil
import pytest
from django.db import connection

from tests.support.processes import eventually

CALL = {"tool": "credit", "arguments": {}, "subject": "ORD-1"}


def test_health_and_the_log_say_that_the_disk_is_full_until_it_is_not(operator, serve):
    if connection.vendor != "sqlite" or not hasattr(psutil.Process, "rlimit"):
        pytest.skip("fills SQLite's disk, with Linux's limit on a process's file sizes")
    server = serve()
    process = psutil.Process(server.process.pid)
    roomy = process.rlimit(resource.RLIMIT_FSIZE)
    assert server.call(operator, "POST", "/gate/requests", CALL).status_code == 201
    assert httpx.get(f"{server.url}/health").status_code == 200

    process.rlimit(resource.RLIMIT_FSIZE, (8192, roomy[1]))  # Room for its log alone.
    refused = server.call(operator, "POST", "/gate/requests", CALL | {"subject": "ORD-2"})
    health = httpx.get(f"{server.url}/health")

    assert (refused.status_code, health.status_code) == (503, 503)
    for text in (refused.text, health.text, server.output()):
        assert "its disk is full" in text

    process.rlimit(resource.RLIMIT_FSIZE, roomy)
    eventually(lambda: httpx.get(f"{server.url}/health").status_code == 200)


def test_health_finds_out_by_itself_that_nothing_can_be_written(client):
    on, off = {
        "sqlite": ("PRAGMA query_only = ON", "PRAGMA query_only = OFF"),
        "postgresql": (
            "SET default_transaction_read_only = ON",
            "RESET default_transaction_read_only",
        ),
    }[connection.vendor]
    connection.cursor().execute(on)
    try:
        eventually(lambda: "read-only" in client.get("/health").text, seconds=3)
    finally:
        connection.cursor().execute(off)
    eventually(lambda: client.get("/health").status_code == 200)


def test_a_crash_is_a_problem_in_json_for_a_program(operator, client):
    def crash(*_):
        raise RuntimeError("a secret")

    client.raise_request_exception = False
    with connection.execute_wrapper(crash):
        answer = client.get("/changes", headers=operator.headers)

    assert (answer.status_code, answer["Content-Type"]) == (500, "application/problem+json")
    assert "secret" not in answer.text
