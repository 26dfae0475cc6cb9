"""Passes on a worker, with hints through a real Redis."""

import signal
from contextlib import closing

import pytest

from agent import runs
from agent.models import Run
from approvals.background import dispatch
from approvals.models import Approval
from rebooking.serving import broker
from tests.notifications.test_webhooks import SECRET, Receiver
from tests.support.model_server import Hangs, ModelServer
from tests.support.processes import eventually, manage
from tests.support.rules import check_rules
from tests.support.stories import charges


@pytest.fixture
def through_redis(redis, settings, monkeypatch):
    """This process is the web server."""
    settings.REDIS_URL = redis.url
    monkeypatch.setattr(dispatch, "broker", broker.Broker(redis.url))


def state_of(run):
    return Run.objects.get(pk=run["runId"]).state


def test_a_worker_takes_a_run_from_message_to_purchase(
    demo, operator, reviewer, through_redis, daemons, settings
):
    [worker] = daemons("worker")

    run = operator.say("The cheapest flight, please", "BK-1002")
    eventually(lambda: state_of(run) == "pending_approval")
    reviewer.approve(Approval.objects.get())
    eventually(lambda: state_of(run) == "completed")

    assert charges() == [620]
    check_rules()
    assert (settings.DATA_DIR / "heartbeat").exists()
    assert worker.stop() == 0
    assert "WARNING" not in worker.log.read_text()


def test_a_worker_sends_its_own_events_and_the_web_servers(
    demo, operator, reviewer, through_redis, daemons, settings
):
    with closing(Receiver()) as receiver:
        settings.WEBHOOKS, settings.WEBHOOK_SECRET = [receiver.url], SECRET
        daemons("worker", "sweep_approvals", WEBHOOKS=receiver.url, WEBHOOK_SECRET=SECRET)

        operator.say("The cheapest flight, please", "BK-1002")
        eventually(lambda: receiver.tries)
        reviewer.approve(Approval.objects.get())
        eventually(lambda: len(receiver.tries) >= 3)

    types = ["approval.requested", "approval.approved", "call.done"]
    assert receiver.told() == [(one, "BK-1002") for one in types]


def test_an_approved_purchase_passes_a_backlog_that_waits_for_the_model(
    parked, operator, reviewer, redis, through_redis, daemons
):
    with ModelServer() as hanging:
        hanging.afterwards = Hangs()
        [worker] = daemons("worker", **hanging.environment())
        for _ in range(dispatch.THREADS["new"] + 3):
            operator.say("Please help.", "BK-1001")
        eventually(lambda: Run.objects.exclude(lease=None).count() == dispatch.THREADS["new"])

        reviewer.approve(parked)

        eventually(lambda: state_of({"runId": parked.run_id}) == "completed")
        assert charges() == [620]
        assert redis.queued("new") >= 3  # Left for another worker.
        assert worker.stop() == 0
    assert not Run.objects.exclude(lease=None)
    assert not Run.objects.filter(state="failed")


def test_a_worker_reads_a_full_lane_again_and_stops_without_redis(
    demo, operator, redis, through_redis, daemons
):
    for _ in range(dispatch.THREADS["new"] + 10):
        operator.say("Hello", "BK-1001")

    [worker] = daemons("worker")
    eventually(lambda: not Run.objects.exclude(state="completed").exists())

    redis.kill()
    eventually(lambda: "Redis is not answering" in worker.output())
    assert worker.stop() == 0


def test_requests_do_not_wait_for_a_frozen_redis(demo, operator, redis, monkeypatch):
    monkeypatch.setattr(broker, "TIMEOUT_SECONDS", 600)  # Waiting would time this test out.
    monkeypatch.setattr(dispatch, "broker", broker.Broker(redis.url))
    redis.process.send_signal(signal.SIGSTOP)

    for _ in range(3):
        operator.say("Please help.", "BK-1001")

    redis.process.send_signal(signal.SIGCONT)
    eventually(lambda: redis.queued("new") == 3)


def test_lost_hints_are_sent_again_once(demo, operator, redis, through_redis):
    for _ in range(5):
        operator.say("The cheapest flight, please", "BK-1002")
    eventually(lambda: redis.queued("new") == 5)
    redis.client.flushall()

    for _ in range(10):
        runs.submit_due()
    dispatch.submit(runs.advance, Run.objects.first().pk, "resume")  # Hints leave in order.
    eventually(lambda: redis.queued("resume"))

    assert redis.queued("new") == 5


def test_a_worker_without_redis_says_what_to_do():
    done = manage("worker")

    assert done.returncode == 1
    assert "needs REDIS_URL" in done.stderr


def test_redis_without_postgresql_is_refused():
    done = manage("serve", REDIS_URL="redis://127.0.0.1/0", DATABASE_URL="")

    assert done.returncode == 1
    assert "REDIS_URL needs DATABASE_URL" in done.stderr
