"""The processes that a benchmark needs, all on loopback and all gone afterwards."""

import http.client
import json
import math
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from statistics import quantiles
from urllib.parse import urlsplit

import psutil
import psycopg
from django.db import connection

ROOT = Path(__file__).parents[1]


@contextmanager
def scratch_database(folder):
    os.environ.update(DATA_DIR=str(folder), DJANGO_SETTINGS_MODULE="rebooking.settings")
    os.environ.update(DATABASE_URL="", SECRET_KEY="benchmark" * 2, AUDIT_KEY="benchmark" * 2)
    if not (url := os.environ.get("TEST_DATABASE_URL")):
        yield
        return
    name = f"benchmark_{os.getpid()}"
    os.environ["DATABASE_URL"] = urlsplit(url)._replace(path=f"/{name}").geturl()
    with psycopg.connect(url, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            yield
        finally:
            connection.close()
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def p95(values):
    return quantiles(values, n=20, method="inclusive")[-1] if len(values) > 1 else math.nan


class Http:
    """One kept-alive connection. The standard library's client takes the least from the servers."""

    def __init__(self, port, **headers):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        self.headers = {"Content-Type": "application/json", **headers}

    def raw(self, method, path, body=None, **headers):
        self.connection.request(method, path, body, {**self.headers, **headers})
        response = self.connection.getresponse()
        content = response.read()
        assert response.status < 400, (method, path, response.status, content[:300])
        return content

    def json(self, method, path, body=None, **headers):
        return json.loads(self.raw(method, path, body and json.dumps(body), **headers))

    def close(self):
        self.connection.close()


class Rig(ExitStack):
    def start(self, *command, port=None, probe="/health", **environment):
        """A process, returned once its `port` answers."""
        variables = {**os.environ, **{name: str(value) for name, value in environment.items()}}
        process = subprocess.Popen(
            [str(word) for word in command], env=variables, cwd=ROOT, stdout=subprocess.DEVNULL
        )
        self.callback(process.wait)
        self.callback(process.terminate)
        deadline = time.monotonic() + 120
        while port:
            assert process.poll() is None, f"{command} exited"
            assert time.monotonic() < deadline, f"{command} does not answer"
            with suppress(OSError), closing(Http(port)) as client:
                client.raw("GET", probe)
                break
            time.sleep(0.02)
        process.port = port
        return process

    def uvicorn(self, app, python=sys.executable, **environment):
        port = free_port()
        flags = ["--port", port, "--log-level", "warning", "--lifespan", "auto"]
        return self.start(python, "-m", "uvicorn", app, *flags, port=port, **environment)

    def product(self, command="serve", **environment):
        if command in ("worker", "sweep_approvals"):
            return self.start(sys.executable, "manage.py", command, **environment)
        port = free_port()
        return self.start(
            sys.executable, "manage.py", command, "--port", port, port=port, **environment
        )


def cpu_seconds(pid):
    """Its own, and that of all its children, living or not."""
    process, total = psutil.Process(pid), 0.0
    for member in [process, *process.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += sum(member.cpu_times()[:4])
    return total
