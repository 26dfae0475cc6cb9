import shutil
import sqlite3
from contextlib import closing

import pytest

from agent import registry
from agent.mcp import connections, declarations
from approvals import sweeper
from rebooking import environment
from tests.support.manual import ROOT
from tests.support.stories import drain


@pytest.fixture
def declare(settings, tmp_path):
    """Installs an AGENTS_FILE with the given text, and returns its path."""

    def install(text):
        settings.AGENTS_FILE = tmp_path / "agents.toml"
        settings.AGENTS_FILE.write_text(text)
        settings.CREDENTIALS = environment.others()
        declarations.install()
        registry.get.cache_clear()
        return settings.AGENTS_FILE

    yield install
    for name in declarations.current().agents:
        for server in registry.get(name).servers:
            connections.to(server).close()
    settings.AGENTS_FILE = None
    declarations.install()


@pytest.fixture
def example(declare, tmp_path):
    """Copies an example to where its records start afresh, and returns a way to query them."""

    def install(name):
        shutil.copy(ROOT / "examples" / name / "server.py", tmp_path)
        declare((ROOT / "examples" / name / "agents.toml").read_text())

        def query(sql):
            with closing(sqlite3.connect(tmp_path / f"{name}.sqlite3")) as db, db:
                return db.execute(sql).fetchall()

        return query

    return install


@pytest.fixture
def tell(model, operator):
    """A message to an agent, which the model answers with `steps`. Returns the run at rest."""

    def send(agent, message, *steps, **body):
        model.will(*steps)
        response = operator.post("/runs", {"agent": agent, "message": message, **body})
        assert response.status_code == 202, response.content
        drain()
        return operator.run(response.json())

    return send


@pytest.fixture
def answer(operator):
    """Decides what a run waits for, and returns the run once it has come to rest again."""

    def decide(run, person, approved=True, note=""):
        path = f"/approvals/{run['pendingApproval']['approvalId']}"
        response = person.post(path, {"approved": approved, "note": note})
        assert response.status_code == 200, response.content
        drain()
        return operator.run(run)

    return decide


@pytest.fixture
def let_expire(clock, operator):
    def wait(run):
        clock.shift(601)
        sweeper.sweep()
        drain()
        return operator.run(run)

    return wait
