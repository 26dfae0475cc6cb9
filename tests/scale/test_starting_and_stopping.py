import os
from functools import partial
from urllib.parse import urlsplit

import pytest
from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from agent.models import Run
from tests.support.model_server import Hangs, ModelServer
from tests.support.processes import eventually, manage
from tests.support.scripts import rebook
from tests.support.stories import at_once, drain


def test_processes_that_start_together_on_an_empty_database_all_succeed(tmp_path):
    empty = {"DATA_DIR": tmp_path}
    if connection.vendor == "postgresql":
        name = f"{settings.DATABASES['default']['NAME']}_empty"
        connection.cursor().execute(f"CREATE DATABASE {name}")
        empty["DATABASE_URL"] = urlsplit(os.environ["DATABASE_URL"])._replace(path=name).geturl()

    done = at_once(*[partial(manage, "verify_audit", **empty)] * 2)

    assert [(one.returncode, one.stderr) for one in done] == [(0, "")] * 2


def test_a_database_that_a_newer_version_migrated_is_refused():
    recorder = MigrationRecorder(connection)
    recorder.record_applied("agent", "9999_later")
    try:
        with pytest.raises(CommandError, match=r"Another version .*agent\.9999_later"):
            call_command("sweep_approvals", "--once")
    finally:
        recorder.record_unapplied("agent", "9999_later")
    call_command("sweep_approvals", "--once")


def test_postgresql_is_told_to_drop_a_machine_that_vanishes():
    if connection.vendor != "postgresql":
        pytest.skip("needs PostgreSQL: run `.ci/with-postgres make test`")
    with connection.cursor() as cursor:
        cursor.execute("SHOW tcp_keepalives_idle")
        assert cursor.fetchone() == ("10",)


def test_sigterm_hands_back_a_run_whose_model_hangs(demo, operator, model, serve):
    with ModelServer() as hanging:
        hanging.will(Hangs())
        server = serve(**hanging.environment())
        run = operator.say("Please help.", "BK-1002")
        eventually(lambda: hanging.requests)

        assert server.stop() == 0

    assert Run.objects.values_list("lease", "lost_leases").get() == (None, 0)
    model.will(rebook("FL-301"))
    drain()
    assert operator.run(run)["state"] == "pending_approval"
    assert "Traceback" not in server.log.read_text()
