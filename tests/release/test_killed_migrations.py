import json
import signal
import sys

import pytest

from tests.release.formats.installation import ENGINE, FORMATS, POSTGRES, Installation
from tests.support.processes import MANAGE, Process

# Runs a command, and kills it as it is about to run a statement that matches KILL_AT.
DOOMED = """
import os, re, runpy, sys
from django.db.backends.utils import CursorWrapper

def execute(self, sql, params=None, execute=CursorWrapper.execute):
    if re.search(os.environ["KILL_AT"], f"{sql} {params}"):
        os.kill(os.getpid(), 9)
    return execute(self, sql, params)

CursorWrapper.execute = execute
del sys.argv[0]
sys.path[0] = os.path.dirname(sys.argv[0])
runpy.run_path(sys.argv[0], run_name="__main__")
"""
RECORDING = 'INSERT INTO "django_migrations"'
ADDING_PERMISSIONS = '^SELECT "auth_permission"'  # To see which are missing


def kill(site, command, moment):
    program = (sys.executable, "-c", DOOMED, MANAGE)
    doomed = Process(site.folder, command, program=program, KILL_AT=moment, **site.settings)
    assert doomed.process.wait(120) == -signal.SIGKILL, doomed.log.read_text()


def query(site, sql):
    with site.connect() as database:
        return sorted(database.execute(sql).fetchall())


@pytest.mark.parametrize(
    "kills",
    [
        [("verify_audit", f"{RECORDING}.*'auth'"), ("migrate", f"{RECORDING}.*'sessions'")],
        [("verify_audit", ADDING_PERMISSIONS)],
    ],
    ids=["before a migration is recorded", "after the last migration"],
)
def test_a_first_start_that_is_killed_can_be_repeated(kills, tmp_path):
    with Installation(FORMATS / "1", tmp_path, clock_shift=0) as site:
        for command, moment in kills:
            kill(site, command, moment)

        assert "The audit log is intact." in site.command("verify_audit")
        assert ("view_auditentry",) in query(site, "SELECT codename FROM auth_permission")


def test_an_upgrade_that_is_killed_leaves_the_old_database(tmp_path):
    old = json.loads((FORMATS / "1" / f"{ENGINE}.json").read_text())
    columns = "SELECT table_name, column_name FROM information_schema.columns"
    schema = columns if POSTGRES else "SELECT name, sql FROM sqlite_schema"
    with Installation(FORMATS / "1", tmp_path, clock_shift=0) as site:
        site.load()
        before = query(site, schema), query(site, "SELECT * FROM django_migrations")

        kill(site, "migrate", ADDING_PERMISSIONS)

        assert (query(site, schema), query(site, "SELECT * FROM django_migrations")) == before
        assert "The audit log is intact." in site.command("verify_audit", "--head", old["head"])
