from uuid import UUID

import pytest

from agent import runs
from agent.models import Conversation, Run
from tests.chat.travellers import SURNAMES
from tests.support.api import Api
from tests.support.processes import eventually
from tests.support.scripts import rebook
from tests.support.stories import charges, drain

BODY = {"message": "Please help.", "bookingRef": "BK-1001"}


@pytest.fixture
def full(parked, operator, settings):
    """Two runs are queued, which is all that may be. Returns the first, sent with a key."""
    settings.MAX_QUEUED_RUNS = 2
    first = operator.post("/runs", BODY, **{"Idempotency-Key": "first"}).json()
    operator.say("Please help.", "BK-1001")
    return first


def test_a_full_backlog_refuses_new_runs_until_it_shrinks(full, operator):
    before = Conversation.objects.count(), Run.objects.count()

    refused = operator.post("/runs", BODY)

    assert refused.status_code == refused.json()["status"] == 429
    assert refused["Retry-After"] == "10"
    assert (Conversation.objects.count(), Run.objects.count()) == before
    runs.advance(UUID(full["runId"]))
    eventually(lambda: operator.post("/runs", BODY).status_code == 202)


def test_a_full_backlog_lets_through_what_adds_no_work_for_the_model(
    full, parked, operator, reviewer
):
    assert operator.post("/runs", BODY).status_code == 429

    assert operator.post("/runs", BODY, **{"Idempotency-Key": "first"}).json() == full
    assert operator.say("Soon, please.", conversation=full["conversationId"]) == full
    assert reviewer.approve(parked).status_code == 200
    runs.send(Conversation(agent="rebooking", subject="BK-1003"), "This", preset=rebook("FL-401"))
    drain()
    assert (charges("BK-1002"), charges("BK-1003")) == ([620], [95])


def test_the_chat_page_is_refused_too(full, client):
    client.post("/", {"reference": "BK-1003", "surname": SURNAMES["BK-1003"]})

    refused = client.post("/chat/send?booking=BK-1003", {"text": "A late flight, please"})

    assert (refused.status_code, refused["Retry-After"]) == (429, "10")
    assert "A late flight, please" in refused.text


def test_each_client_has_its_own_rate(demo, operator, settings):
    settings.RUNS_PER_MINUTE = 2

    answers = [operator.post("/runs", BODY) for _ in range(3)]

    assert [answer.status_code for answer in answers] == [202, 202, 429]
    assert 1 <= int(answers[-1]["Retry-After"]) <= 30
    assert Api("another", "client").post("/runs", BODY).status_code == 202
