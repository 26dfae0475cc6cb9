"""Passes on a worker, with hints through a real Redis."""

import pytest

from agent import dispatch, runs
from agent.models import Run
from approvals.models import Approval
from tests.support.processes import eventually, manage
from tests.support.rules import check_rules
from tests.support.stories import charges


@pytest.fixture
def through_redis(redis, settings):
    """This process is the web server."""
    settings.REDIS_URL = redis.url
    dispatch.outbox.cache_clear()
    yield
    dispatch.outbox.cache_clear()


def state_of(run):
    return Run.objects.get(pk=run["runId"]).state


def test_a_worker_takes_a_run_from_message_to_purchase(
    demo, operator, reviewer, through_redis, daemons
):
    [worker] = daemons("worker")

    run = operator.say("The cheapest flight, please", "BK-1002")
    eventually(lambda: state_of(run) == "pending_approval")
    reviewer.approve(Approval.objects.get())
    eventually(lambda: state_of(run) == "completed")

    assert charges() == [620]
    check_rules()
    assert worker.stop() == 0
    assert "WARNING" not in worker.log.read_text()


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
