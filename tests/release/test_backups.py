"""The recipes of docs/backups.md, run as they are written."""

import os
import shutil
import subprocess
import sys
from urllib.parse import urlsplit

from django.conf import settings
from django.db import connection

from approvals import sweeper
from tests.support import manual
from tests.support.processes import MANAGE, missing

SQLITE_BACKUP, SQLITE_RESTORE, PG_BACKUP, PG_RESTORE = manual.blocks("backups.md", "sh")


def shell(script, folder, **changes):
    rebooking = f'rebooking() {{ "{sys.executable}" "{MANAGE}" "$@"; }}\n'
    done = subprocess.run(
        ["sh", "-ec", rebooking + script],
        cwd=folder,
        env={**os.environ, "DJANGO_SETTINGS_MODULE": "rebooking.settings", **changes},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def on_sqlite(folder):
    if not shutil.which("sqlite3"):
        missing("sqlite3")
    (folder / "var").mkdir()
    (folder / "var/db.sqlite3").symlink_to(settings.DATA_DIR / "db.sqlite3")
    (folder / "var/secret.key").write_text(settings.SECRET_KEY)
    (folder / "var/audit.key").write_text(settings.AUDIT_KEY)
    return SQLITE_BACKUP, SQLITE_RESTORE, {"DATA_DIR": "", "SECRET_KEY": "", "AUDIT_KEY": ""}


def on_postgresql(folder):
    name = f"{connection.settings_dict['NAME']}_restored"
    connection.cursor().execute(f"CREATE DATABASE {name}")
    url = urlsplit(os.environ["DATABASE_URL"])._replace(path=name).geturl()
    return PG_BACKUP, PG_RESTORE, {"DATABASE_URL": url}


def test_a_run_parked_in_a_backup_completes_after_the_restore(
    parked, operator, reviewer, serve, tmp_path
):
    prepare = on_sqlite if connection.vendor == "sqlite" else on_postgresql
    back_up, restore, restored = prepare(tmp_path)
    sweeper.sweep()
    shell(back_up, tmp_path)
    reviewer.reject(parked)  # The original moves on.

    assert "The audit log is intact" in shell(restore, tmp_path, **restored)

    server = serve(**restored)
    decision = server.call(reviewer, "POST", f"/approvals/{parked.pk}", {"approved": True})
    assert decision.status_code == 200
    server.run_until(operator, parked.run_id, "completed")
    booking = server.call(operator, "GET", "/bookings/BK-1002").json()
    assert [charge["amount"] for charge in booking["charges"]] == [620]
