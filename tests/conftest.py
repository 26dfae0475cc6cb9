"""Tests commit for real, because threads and other processes must see their rows."""

from datetime import UTC, datetime

import pytest
import time_machine
from django.db import connection
from django.test.utils import setup_databases, teardown_databases

from agent import admission
from agent.llm import providers
from approvals import policy, policy_history
from approvals.background import portal
from rebooking.demo import records as demo_data
from tests.support import database
from tests.support.api import Api
from tests.support.processes import Server
from tests.support.scripts import ScriptedModel
from tests.support.stories import park

pytest_plugins = ["tests.support.browser"]


@pytest.fixture(scope="session")
def django_db_setup(django_test_environment, django_db_blocker):
    with django_db_blocker.unblock():
        created = setup_databases(verbosity=0, interactive=False, serialized_aliases=[])
        yield
        portal.resources.close()
        teardown_databases(created, verbosity=0)


@pytest.fixture(autouse=True)
def empty_database(django_db_setup):
    database.empty()
    admission.forget()
    policy.current.cache_clear()
    yield
    connection.close()


@pytest.fixture(autouse=True)
def policies_are_recorded(monkeypatch):
    """As after a server's start. Otherwise a process's first test would have one more entry."""
    monkeypatch.setattr(policy_history, "ensure_recorded", lambda agent, rules: None)


@pytest.fixture
def demo(empty_database):
    demo_data.seed()


@pytest.fixture
def clock():
    """Moves this process's time: `clock.shift(seconds)` or `clock.move_to(moment)`."""
    with time_machine.travel(datetime.now(UTC)) as traveller:
        yield traveller


@pytest.fixture
def model(monkeypatch):
    """Stands in for the planner: `model.will(call(...), "words")`."""
    scripted = ScriptedModel()
    monkeypatch.setattr(providers, "choose", lambda spec: scripted)
    return scripted


@pytest.fixture
def use_policy(settings, tmp_path):
    """Installs a policy file with the given text, after which the packaged tools follow."""

    def install(text, packaged_tools=True):
        packaged = settings.PACKAGE_DIR.joinpath("policy.toml").read_text() * packaged_tools
        settings.POLICY_FILE = tmp_path / "policy.toml"
        settings.POLICY_FILE.write_text(f"{text}\n{packaged}")
        policy.current.cache_clear()

    return install


@pytest.fixture
def operator(empty_database):
    return Api("operator", "client")


@pytest.fixture
def reviewer(empty_database):
    return Api("reviewer", "reviewer")


@pytest.fixture
def supervisor(empty_database):
    return Api("supervisor", "supervisor")


@pytest.fixture
def parked(demo, model, operator):
    """The approval of a run that waits to put BK-1002 on FL-301 for 620."""
    return park(operator, model)


@pytest.fixture
def serve(tmp_path):
    """Starts real servers on the test's database: `serve(LLM_PROVIDER="ollama")`."""
    servers = []

    def start(*command, **environment):
        servers.append(Server(tmp_path, *command, **environment))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()
