"""From starting the demo to its first page."""

import sys
import tempfile
import time
from statistics import median

from benchmarks.rig import Rig, free_port


def start(folder):
    began, port = time.perf_counter(), free_port()
    with Rig() as rig:
        command = [sys.executable, "manage.py", "demo", "--port", port]
        rig.start(*command, port=port, probe="/", DATA_DIR=folder, DATABASE_URL="")
        return time.perf_counter() - began


def measure():
    first, again = [], []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            first.append(start(folder))
            again.append(start(folder))
    yield (
        "`make demo` once installed, to its first page",
        f"{median(first):.1f} s with no database yet, {median(again):.1f} s after that",
    )
