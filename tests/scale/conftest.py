import pytest
from django.db import connection

from tests.scale.services import Daemon, Redis
from tests.support.processes import eventually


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
        new = [Daemon(tmp_path, name, REDIS_URL=redis.url, **environment) for name in commands]
        running.extend(new)
        eventually(lambda: all(daemon.is_ready() for daemon in new), 90)
        return new

    yield start
    for daemon in running:
        daemon.kill()
