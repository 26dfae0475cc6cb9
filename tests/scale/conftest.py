import pytest
from django.db import connection

from tests.scale.services import Redis
from tests.support.processes import Process, eventually

READY = {"worker": "Working", "sweep_approvals": "Sweeping"}


@pytest.fixture
def redis(tmp_path):
    if connection.vendor != "postgresql":
        pytest.skip("needs PostgreSQL: run `.ci/with-postgres make test`")
    server = Redis(tmp_path)
    yield server
    server.kill()


@pytest.fixture
def daemons(tmp_path, redis):
    """Starts commands side by side on the test's database and Redis: `daemons("worker")`."""
    running = []

    def start(*commands, **environment):
        new = [Process(tmp_path, name, REDIS_URL=redis.url, **environment) for name in commands]
        running.extend(new)
        for name, daemon in zip(commands, new, strict=True):
            eventually(lambda name=name, daemon=daemon: READY[name] in daemon.output(), 90)
        return new

    yield start
    for daemon in running:
        daemon.kill()
