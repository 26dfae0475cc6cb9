"""A Redis of the test's own, and the product's processes that listen on no port."""

import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from uuid import uuid4

import redis

from tests.support.processes import MANAGE, Server, _environment, eventually, missing


class Redis:
    def __init__(self, folder):
        if not shutil.which("redis-server"):
            missing("redis-server")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.folder = folder
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""],
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
        )
        eventually(self._answers)

    def _answers(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()

    def queued(self, lane):
        return self.client.llen(f"rebooking:{lane}")

    def kill(self):
        self.client.close()
        self.process.kill()
        self.process.wait()


class Daemon:
    """`worker` or `sweep_approvals`."""

    READY = {"worker": ("Working on", 3), "sweep_approvals": ("Sweeping", 1)}

    def __init__(self, folder, command, **environment):
        self.log = folder / f"{command}-{uuid4().hex[:6]}.log"
        self._word, self._times = self.READY[command]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, MANAGE, command],
                env=_environment(environment),
                cwd=folder,
                stdout=log,
                stderr=log,
            )

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        return self.log.read_text().count(self._word) >= self._times

    kill, stop = Server.kill, Server.stop
