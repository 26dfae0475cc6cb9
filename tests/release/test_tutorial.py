"""The commands of docs/tutorial.md, run as they are written."""

import os
import shutil
import subprocess
import sys

from tests.support import manual
from tests.support.processes import missing


def test_the_tutorial_prints_what_it_says(serve):
    if not (shutil.which("curl") and shutil.which("jq")):
        missing("curl and jq")
    script = "".join(manual.blocks("tutorial.md", "sh"))
    script = script.replace("http://127.0.0.1:8000", serve("demo").url)

    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script.replace(".venv/bin/python", sys.executable)],
        cwd=manual.ROOT,
        env={**os.environ, "DJANGO_SETTINGS_MODULE": "rebooking.settings"},
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith("".join(manual.blocks("tutorial.md", "text")))
