"""Servers are slow to start, so a module's tests share one database, and often one server."""

import pytest
from django.db import connection

from rebooking.demo import records
from rebooking.travel.models import Flight
from tests.support import database
from tests.support.model_server import ModelServer
from tests.support.otlp import Receiver
from tests.telemetry.rig import Rig


@pytest.fixture(scope="module", autouse=True)
def empty_database(django_db_setup):
    database.empty()
    records.seed()
    Flight.objects.exclude(seats=0).update(seats=10_000)
    connection.close()


@pytest.fixture(autouse=True)
def own_connection():
    """Under Playwright's event loop, Django opens one that nothing can reach later."""
    yield
    connection.close()


def _rig(tmp_path_factory):
    with Receiver() as otlp, ModelServer() as model:
        rig = Rig(tmp_path_factory.mktemp("rig"), otlp, model)
        yield rig
        otlp.answering.set()
        model.release()
        rig.stop()


@pytest.fixture
def rig(empty_database, tmp_path_factory):
    """Its test starts the servers."""
    yield from _rig(tmp_path_factory)


@pytest.fixture(scope="module")
def live(empty_database, tmp_path_factory):
    """With a server already running. It would take the runs of any other, so do not mix them."""
    for rig in _rig(tmp_path_factory):
        yield rig.start()
