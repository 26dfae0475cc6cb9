"""`make bench`: every benchmark, each on a scratch database, as one table."""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
from importlib import import_module
from inspect import signature
from pathlib import Path

import django

from benchmarks.rig import scratch_database

POSTGRESQL, BOTH = ["postgresql"], ["sqlite", "postgresql"]
PARTS = {
    "gated": POSTGRESQL,
    "gateway": BOTH,
    "live": POSTGRESQL,
    "parked": POSTGRESQL,
    "pages": BOTH,
    "travel": BOTH,
    "replay": BOTH,
    "storm": BOTH,
    "start": POSTGRESQL,
}


def run(part, database, **options):
    """A part's `measure()` yields its rows, and gets those options that it names."""
    if database == "sqlite":
        os.environ["TEST_DATABASE_URL"] = ""
    elif not os.environ.get("TEST_DATABASE_URL"):
        sys.exit("This needs PostgreSQL. Use `make bench`, or set TEST_DATABASE_URL.")
    with tempfile.TemporaryDirectory() as folder, scratch_database(Path(folder)):
        django.setup()
        import_module("rebooking.management.base").migrate()
        measure = import_module(f"benchmarks.{part}").measure
        wanted = {name: on for name, on in options.items() if name in signature(measure).parameters}
        for row in measure(**wanted):
            print("|", " | ".join(row), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["rush", *PARTS], help="Only this one.")
    parser.add_argument("--database", choices=BOTH, help="Only on this one.")
    parser.add_argument("--quick", action="store_true", help="Shorter forms of the long parts.")
    parser.add_argument("--ours", action="store_true", help="The gated part with no peers.")
    given, rush_arguments = parser.parse_known_args()
    if rush_arguments and given.part != "rush":
        parser.error(f"unrecognized arguments: {' '.join(rush_arguments)}")
    jobs = [
        (part, database)
        for part, databases in PARTS.items()
        for database in databases
        if given.part in (None, part) and given.database in (None, database)
    ]
    if not jobs and given.part != "rush":
        parser.error(f"{given.part} does not run on {given.database}")
    if given.part in PARTS and given.database:
        return run(**vars(given))
    print(f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}\n")
    print("| Work | Measured |\n| --- | --- |", flush=True)
    quick = ["--quick"] * given.quick
    if given.part in (None, "rush"):  # It makes its own databases, and has its own options.
        rush = [sys.executable, "-m", "benchmarks.rush", *rush_arguments, *quick]
        subprocess.run(rush, check=True)
    flags = quick + ["--ours"] * given.ours
    for part, database in jobs:  # Django is set up once in a process, so each needs its own.
        command = [sys.executable, "-m", "benchmarks", part, "--database", database, *flags]
        subprocess.run(command, check=True)
    return None


main()
