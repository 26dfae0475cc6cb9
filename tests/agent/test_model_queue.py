"""More runs than the model has slots, on the real thread pools."""

import time

import pytest

from agent import runs
from agent.models import Conversation, Run
from approvals.background import dispatch
from approvals.models import Approval
from tests.support.model_server import Hangs
from tests.support.processes import eventually
from tests.support.scripts import rebook
from tests.support.stories import charges, strand


@pytest.fixture
def storm(server, say, operator, settings, monkeypatch):
    """A request waits for a reviewer, and then the one slot and every `new` thread are taken."""
    server.will(rebook("FL-301"))
    say("Get me there", "BK-1002")
    settings.LLM_MAX_CALLS = 1
    monkeypatch.setitem(dispatch.THREADS, "new", 3)
    monkeypatch.setitem(dispatch.THREADS, "resume", 1)
    server.afterwards = Hangs()
    dispatch.start()
    ids = [operator.say("Hello", ref)["runId"] for ref in strand(5)]
    backlog = Run.objects.filter(pk__in=ids)
    try:
        eventually(lambda: sum(run.is_queued for run in backlog.all()) == 4)
        eventually(lambda: backlog.filter(waits_for_model=True).count() == 2)
        yield backlog
    finally:
        server.release()
        dispatch.stop()


def state_of(run_id):
    return Run.objects.get(pk=run_id).state


def test_a_storm_queues_off_the_clock_and_purchases_pass_it(storm, server, reviewer):
    approval = Approval.objects.get()
    reviewer.approve(approval)
    tapped = runs.send(
        Conversation(agent="rebooking", subject="BK-1001"), "This", preset=rebook("FL-201")
    )

    eventually(lambda: state_of(approval.run_id) == state_of(tapped.pk) == "completed")
    assert (charges(), charges("BK-1001"), len(server.requests)) == ([620], [180], 2)

    waiting = list(storm.filter(waits_for_model=True))
    time.sleep(0.5)
    server.release()
    eventually(lambda: storm.filter(state="completed").count() == 5)
    assert not any(run.is_queued for run in storm.all())
    for before in waiting:
        after = storm.get(pk=before.pk)
        assert after.worked_seconds < (after.finished_at - after.created_at).total_seconds() - 1


def test_a_resumed_run_that_needs_the_model_gives_its_thread_back(storm, server, reviewer):
    approval = Approval.objects.get()
    reviewer.reject(approval, note="economy only")
    eventually(lambda: Run.objects.get(pk=approval.run_id).waits_for_model)

    runs.send(Conversation(agent="rebooking", subject="BK-1001"), "This", preset=rebook("FL-201"))
    eventually(lambda: charges("BK-1001"))

    server.release()
    eventually(lambda: state_of(approval.run_id) == "completed")
    assert "economy only" in str(server.requests)


def test_a_message_sent_while_queued_is_read_before_the_model_is_asked(storm, server):
    run = storm.filter(waits_for_model=True).first()
    runs.send(run.conversation, "Actually, wait")

    server.release()
    eventually(lambda: storm.filter(state="completed").count() == 5)

    asked = [r for r in server.requests if run.conversation.subject in str(r)]
    assert [request["messages"][-1]["content"] for request in asked] == ["Actually, wait"]


def test_a_shutdown_leaves_the_queue_for_the_next_start(storm, server):
    dispatch.stopping.set()
    server.release()
    dispatch.stop()

    assert len(server.requests) == 2
    assert storm.filter(lease=None, due_at__isnull=False).count() == 4
