"""A Redis of the test's own."""

import shutil
import socket
import subprocess
from contextlib import suppress

import redis

from tests.support.processes import eventually, missing


class Redis:
    def __init__(self, folder, *options):
        if not shutil.which("redis-server"):
            missing("redis-server")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.folder, self.options = folder, options
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            [
                "redis-server",
                "--bind",
                "127.0.0.1",
                "--port",
                str(self.port),
                "--save",
                "",
                *self.options,
            ],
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
