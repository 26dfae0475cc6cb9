"""Real processes of the product, on the test's database."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path
from uuid import uuid4

import httpx
import pytest

MANAGE = Path(__file__).parents[2] / "manage.py"


def _environment(changes):
    own = {"DJANGO_SETTINGS_MODULE": "rebooking.settings"}
    return {**os.environ, **own, **{name: str(value) for name, value in changes.items()}}


def manage(*arguments, **environment):
    """Runs a command to its end."""
    return subprocess.run(
        [sys.executable, MANAGE, *map(str, arguments)],
        env=_environment(environment),
        cwd=os.environ["DATA_DIR"],
        capture_output=True,
        text=True,
        timeout=120,
    )


def eventually(check, seconds=30):
    """The first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still {result!r} after {seconds} s"
        time.sleep(0.05)
    return result


def missing(what):
    """Skips a test that needs something which this machine lacks. In CI that is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


class Process:
    """A command that stays up."""

    def __init__(self, folder, *command, program=(sys.executable, MANAGE), **environment):
        self.log = folder / f"{command[0]}-{uuid4().hex[:6]}.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*program, *command],
                env=_environment(environment),
                cwd=folder,
                stdout=log,
                stderr=log,
            )

    def output(self):
        """So far. It must still be running."""
        assert self.process.poll() is None, self.log.read_text()
        return self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(30)
        finally:
            self.kill()


class Server(Process):
    def __init__(self, folder, *command, port=0, **environment):
        super().__init__(folder, *(command or ["serve"]), "--port", str(port), **environment)
        try:
            self.url = eventually(self._address, 90)
        except BaseException:
            self.kill()
            raise

    def _address(self):
        found = re.search(r"Serving on (\S+)/\n", self.output())
        return found and found[1]

    def call(self, user, method, path, body=None):
        """`user` is an `Api`."""
        return httpx.request(method, self.url + path, json=body, headers=user.headers, timeout=30)

    def run_until(self, user, run_id, *states):
        def reached():
            run = self.call(user, "GET", f"/runs/{run_id}").json()
            return run["state"] in states and run

        return eventually(reached)
