"""Settings and machines that do not match, and limits that must hold as they are stated."""

import socket
import subprocess
from uuid import UUID

import pytest
from django.db import connection

from agent import leases, runs
from agent.models import Message, Run
from approvals.background import dispatch
from approvals.models import Approval
from rebooking.serving.broker import Broker
from tests.scale.services import Redis
from tests.support.api import Api
from tests.support.model_server import Hangs, ModelServer
from tests.support.processes import eventually
from tests.support.scripts import rebook
from tests.support.stories import ask, charges, drain


@pytest.fixture
def use_redis(settings, monkeypatch):
    def use(url):
        settings.REDIS_URL = url
        monkeypatch.setattr(dispatch, "broker", Broker(url))

    return use


@pytest.fixture
def tls_redis(tmp_path):
    """Its certificate, cert.pem, is for 127.0.0.1 and is signed by nobody else."""
    request = "openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=t"
    command = [*request.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--tls-port {port} --tls-cert-file cert.pem --tls-key-file key.pem"
    server = Redis(tmp_path, *options.split(), "--tls-auth-clients", "no")
    server.tls_port = port
    yield server
    server.kill()


def test_redis_must_prove_who_it_is(demo, operator, tls_redis, use_redis, tmp_path, caplog):
    trusting = f"{tls_redis.tls_port}/0?ssl_ca_certs={tmp_path / 'cert.pem'}"
    for address in (f"127.0.0.1:{tls_redis.tls_port}/0", f"localhost:{trusting}"):
        caplog.clear()
        use_redis(f"rediss://{address}")
        operator.say("Hello", "BK-1001")
        eventually(lambda: "Redis is not answering" in caplog.text or tls_redis.queued("new"))
        assert not tls_redis.queued("new")

    use_redis(f"rediss://127.0.0.1:{trusting}")
    operator.say("Hello", "BK-1001")
    eventually(lambda: tls_redis.queued("new"))


def test_another_programs_broker_is_ignored(demo, operator, tls_redis, use_redis, monkeypatch):
    for name in ("CELERY_BROKER_URL", "CELERY_BROKER_WRITE_URL"):
        monkeypatch.setenv(name, tls_redis.url.removesuffix("0") + "1")
    use_redis(tls_redis.url)

    operator.say("Hello", "BK-1001")

    assert list(eventually(lambda: tls_redis.client.info("keyspace"))) == ["db0"]


def test_a_worker_leaves_an_agent_that_it_lacks_to_the_others(
    demo, operator, model, tls_redis, use_redis, settings, clock
):
    use_redis(tls_redis.url)
    taken, orphan = (operator.say("Hello", "BK-1001") for _ in range(2))
    agents, settings.AGENTS = settings.AGENTS, {}
    runs.advance(UUID(taken["runId"]))
    settings.AGENTS = agents
    runs.advance(UUID(taken["runId"]))
    assert operator.run(taken)["state"] == "completed"

    clock.shift(601)
    settings.AGENTS = {}
    drain()
    settings.AGENTS = agents
    assert "no longer configured" in operator.run(orphan)["error"]


def test_a_statement_that_always_fails_is_not_tried_for_ever(demo, operator, model):
    def too_slow(execute, sql, *rest):
        if not sql.startswith('INSERT INTO "approvals_approval"'):
            return execute(sql, *rest)
        with connection.cursor() as cursor:
            if connection.vendor == "postgresql":
                cursor.execute("SET LOCAL statement_timeout = 20")
            return cursor.execute("SELECT pg_sleep(5)")  # SQLite has no such function.

    model.afterwards = rebook("FL-201")
    run = operator.say("Please help.", "BK-1001")
    with connection.execute_wrapper(too_slow):
        for _ in range(6):
            drain()
            leases.hand_back_dropped()

    assert (operator.run(run)["state"], len(model.prompts), charges("BK-1001")) == ("failed", 3, [])


def test_as_many_model_calls_are_in_flight_as_the_setting_says(demo, operator, serve):
    with ModelServer() as hanging:
        hanging.afterwards = Hangs()
        for _ in range(45):
            operator.say("Hello")
        serve(LLM_MAX_CALLS=45, **hanging.environment())

        eventually(lambda: len(hanging.requests) == 45)


def test_a_lease_is_renewed_while_every_pooled_connection_is_taken(demo, operator, model):
    if connection.vendor != "postgresql":
        pytest.skip("needs PostgreSQL: run `.ci/with-postgres make test`")

    def while_the_pool_is_empty(prompt):
        leased = Run.objects.values_list("lease_until", flat=True)
        first = leased.get()
        others = [connection.copy() for _ in range(connection.pool.max_size - 1)]
        try:
            for other in others:
                other.ensure_connection()
            eventually(lambda: leased.get() > first, 12)
        finally:
            for other in others:
                other.close()
        return rebook("FL-201")

    ask(operator, model, while_the_pool_is_empty, booking="BK-1001")

    assert charges("BK-1001") == [180]


def test_a_reply_reads_no_more_of_a_long_conversation(demo, operator, model):
    first = ask(operator, model, booking="BK-1001")
    conversation = first["conversationId"]
    turns = []
    for _ in range(2):
        Message.objects.bulk_create(
            Message(conversation_id=conversation, run_id=first["runId"], speaker="traveller")
            for _ in range(1000)
        )
        ask(operator, model, booking="BK-1001", conversation=conversation)
        turns.append(len(model.prompts[-1].turns))
    assert turns[0] == turns[1] < 1000

    # A run keeps its own call in sight, however much is written while it waits.
    run = ask(operator, model, rebook("FL-301"))
    Message.objects.bulk_create(
        Message(conversation_id=run["conversationId"], speaker="staff", text="Soon.")
        for _ in range(1000)
    )
    Api("reviewer", "reviewer").approve(Approval.objects.get())
    drain()
    assert charges() == [620]
