"""One installation, reached only through its commands and URLs, so any version can be behind it."""

import csv
import hashlib
import json
import os
import re
import shutil
import sqlite3
import sys
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit
from uuid import uuid4

import httpx
import psycopg

from tests.support.model_server import ModelServer
from tests.support.processes import MANAGE, Process, Server, eventually
from tests.support.receivers import MailServer

FORMATS = Path(__file__).parent
POSTGRES = os.environ.get("TEST_DATABASE_URL")
ENGINE = "postgresql" if POSTGRES else "sqlite"
PASSWORD = "the password of the stored formats"
# Runs manage.py with a clock that is CLOCK_SHIFT seconds off.
SHIFTED = """
import os, runpy, sys, time, time_machine
time_machine.travel(time.time() + float(os.environ["CLOCK_SHIFT"])).start()
del sys.argv[0]
sys.path[0] = os.path.dirname(sys.argv[0])
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def migrations(source):
    """The SHA-256 of each migration file of the product, by its path."""
    packages = [marker.parent for marker in source.glob("*/__init__.py")]
    files = sorted(path for package in packages for path in package.glob("**/migrations/0*.py"))
    return {
        path.relative_to(source).as_posix(): hashlib.sha256(path.read_text().encode()).hexdigest()
        for path in files
    }


@contextmanager
def empty_database(folder):
    """Gives the settings that lead to it, and a function that connects to it."""
    if not POSTGRES:
        yield {"DATA_DIR": folder}, lambda: closing(sqlite3.connect(folder / "db.sqlite3"))
        return
    name = f"test_{uuid4().hex}"
    url = urlsplit(POSTGRES)._replace(path=name).geturl()
    with psycopg.connect(POSTGRES, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            yield {"DATA_DIR": folder, "DATABASE_URL": url}, lambda: psycopg.connect(url)
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


class Installation(ExitStack):
    """`users` holds each user's headers: a token, a session's cookie, or both."""

    def __init__(self, stored, folder, clock_shift, manage=MANAGE):
        super().__init__()
        shutil.copytree(stored, folder, dirs_exist_ok=True)
        self.folder, self.users = folder, {}
        self.program = (sys.executable, "-c", SHIFTED, manage)
        database, self.connect = self.enter_context(empty_database(folder))
        self.model = self.enter_context(ModelServer())
        self.mail = self.enter_context(closing(MailServer()))
        self.http = self.enter_context(httpx.Client(timeout=60))
        self.settings = {
            **database,
            **self.model.environment(),
            "CLOCK_SHIFT": clock_shift,
            "SECRET_KEY": "the secret key of the stored formats",
            "AUDIT_KEY": "the audit key of the stored formats",
            "AGENTS_FILE": folder / "agents.toml",
            "APPROVAL_TIMEOUT_SECONDS": 7200,
            "EMAIL_URL": self.mail.url,
            "EMAIL_FROM": "desk@example.com",
            "NOTIFY_MERGE_SECONDS": 0,
        }

    def load(self):
        with self.connect() as database:
            run = database.execute if POSTGRES else database.executescript
            run((self.folder / f"{ENGINE}.sql").read_text())

    def command(self, *arguments, **settings):
        started = Process(self.folder, *arguments, program=self.program, **self.settings | settings)
        assert started.process.wait(120) == 0, started.log.read_text()
        return started.log.read_text()

    def serve(self, **settings):
        self.server = Server(self.folder, program=self.program, **self.settings | settings)
        self.callback(self.server.stop)

    def call(self, user, method, path, headers=(), **content):
        self.http.cookies.clear()
        headers = {**self.users.get(user, {}), **dict(headers)}
        return self.http.request(method, self.server.url + path, headers=headers, **content)

    def get(self, user, path):
        return self.call(user, "GET", path).raise_for_status()

    def post(self, user, path, key=None, **body):
        headers = {"Idempotency-Key": key} if key else {}
        return self.call(user, "POST", path, headers, json=body)

    def submit(self, user, page, action, /, **fields):
        """Sends the form on `page` that mentions `action`, with its hidden fields."""
        shown = self.get(user, page)
        form = next(form for form in shown.text.split("<form")[1:] if action in form)
        hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', form)
        cookies = [
            self.users.get(user, {}).get("Cookie"),
            f"csrftoken={shown.cookies['csrftoken']}",
        ]
        headers = {"Cookie": "; ".join(filter(None, cookies))}
        path = action if action.startswith("/") else page
        sent = self.call(user, "POST", path, headers, data=dict(hidden) | fields)
        assert sent.status_code == 302, sent.text
        return sent

    def run_until(self, run_id, state):
        def reached():
            run = self.get("chief", f"/runs/{run_id}").json()
            assert run["state"] != "failed", run
            return run["state"] == state and run

        return eventually(reached)

    def read(self, user, path):
        """What a URL that programs read answers, as data."""
        response = self.get(user, path)
        if path.endswith(".jsonl"):
            return {str(row["id"]): row for row in map(json.loads, response.text.splitlines())}
        return response.json()

    def export_changes(self, *arguments):
        lines = self.command("export_changes", *arguments).removeprefix("\ufeff").splitlines()
        return list(csv.DictReader(lines))
