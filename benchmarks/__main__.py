"""`make bench`: every benchmark, each on a scratch database, as one table."""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import django

from benchmarks.rig import scratch_database

PARTS = ["gated", "live", "parked", "pages", "travel", "start"]
ALSO_ON_SQLITE = ["pages", "travel"]


def run(part):
    with tempfile.TemporaryDirectory() as folder, scratch_database(Path(folder)):
        django.setup()
        import_module("rebooking.management.base").migrate()
        for row in import_module(f"benchmarks.{part}").measure():
            print("|", " | ".join(row), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS, help="Only this one.")
    if part := parser.parse_args().part:
        return run(part)
    print(f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}\n")
    print("| Work | Measured | Target |\n| --- | --- | --- |", flush=True)
    for part in PARTS:
        command = [sys.executable, "-m", "benchmarks", part]
        subprocess.run(command, check=True)
        if part in ALSO_ON_SQLITE:
            subprocess.run(command, check=True, env={**os.environ, "TEST_DATABASE_URL": ""})
    return None


main()
