"""The default settings behind a real PgBouncer in transaction mode."""

import os
import shutil
import socket
import subprocess
from contextlib import suppress
from urllib.parse import urlsplit

import httpx
import psycopg
import pytest
from django.db import connection

from tests.support.processes import MANAGE, eventually, manage, missing

DATA = MANAGE.parent / "examples" / "data"
# Each transaction gets a wiped connection, so whatever relies on a session fails every time.
SETTINGS = """
[databases]
* = host={server.hostname} port={server.port} user={server.username}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_reset_query = DISCARD ALL
server_reset_query_always = 1
"""


@pytest.fixture
def pooled(tmp_path):
    """Gives the address, through PgBouncer, of the test's database or of another."""
    if connection.vendor != "postgresql":
        pytest.skip("needs PostgreSQL: run `.ci/with-postgres make test`")
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        missing("pgbouncer")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = urlsplit(os.environ["DATABASE_URL"])
    (tmp_path / "pgbouncer.ini").write_text(SETTINGS.format(server=server, port=port))
    as_user = [] if os.getuid() else ["--user", "nobody"]  # It refuses to run as root.
    process = subprocess.Popen([program, "--quiet", *as_user, tmp_path / "pgbouncer.ini"])

    def address(name=server.path[1:]):
        return f"postgres://{server.username}@127.0.0.1:{port}/{name}"

    def answers():
        with suppress(psycopg.OperationalError), psycopg.connect(address()):
            return True

    try:
        eventually(answers)
        yield address
    finally:
        process.kill()
        process.wait()


def succeed(*command, **environment):
    done = manage(*command, **environment)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_an_empty_database_is_migrated_and_imported_into(pooled):
    name = f"{connection.settings_dict['NAME']}_pooled"
    connection.cursor().execute(f"CREATE DATABASE {name}")
    try:
        for kind in ("flights", "bookings"):
            succeed(f"import_{kind}", DATA / f"{kind}.csv", DATABASE_URL=pooled(name))

        with psycopg.connect(pooled(name)) as database:
            [(bookings,)] = database.execute("SELECT count(*) FROM travel_booking")
        assert bookings == len((DATA / "bookings.csv").read_text().splitlines()) - 1
    finally:
        connection.cursor().execute(f"DROP DATABASE {name} WITH (FORCE)")


def test_a_gated_run_is_bought_exported_and_verified(pooled, demo, operator, reviewer, serve):
    server = serve(DATABASE_URL=pooled())
    message = {"message": "The cheapest flight, please", "bookingRef": "BK-1002"}

    run = server.call(operator, "POST", "/runs", message).json()["runId"]
    server.run_until(operator, run, "pending_approval")
    [card] = server.call(reviewer, "GET", "/approvals").json()
    server.call(reviewer, "POST", f"/approvals/{card['approvalId']}", {"approved": True})
    server.run_until(operator, run, "completed")

    assert httpx.get(f"{server.url}/health").status_code == 200
    assert "BK-1002" in succeed("export_changes", DATABASE_URL=pooled())
    succeed("verify_audit", DATABASE_URL=pooled())
    assert "WARNING" not in server.output()
