import threading
from contextlib import suppress

import pytest
from django.db import IntegrityError, connection, transaction

from agent.models import Conversation
from tests.support.stories import at_once


@pytest.fixture(autouse=True)
def on_sqlite():
    if connection.vendor != "sqlite":
        pytest.skip("is about SQLite")


def test_writers_in_one_process_never_meet_in_sqlites_own_wait():
    ready = threading.Barrier(6)

    def write():
        connection.cursor().execute("PRAGMA busy_timeout = 0")
        ready.wait()
        for _ in range(20):
            with transaction.atomic():
                first = Conversation.objects.create(agent="to be changed")
                Conversation.objects.create(agent="committed")
            Conversation.objects.filter(pk=first.pk).update(agent="alone")
            with suppress(IntegrityError), transaction.atomic():
                Conversation.objects.create(pk=first.pk, agent="rolled back")

    at_once(*[write] * 6)

    assert Conversation.objects.count() == 6 * 20 * 2
