"""Times imports and searches: `python -m benchmarks.travel`.

It uses scratch databases: SQLite, or PostgreSQL under `.ci/with-postgres`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from statistics import quantiles
from urllib.parse import urlsplit

import django
import psycopg

from benchmarks import network

MANAGE = Path(__file__).parents[1] / "manage.py"


@contextmanager
def scratch_database(folder: Path) -> Iterator[None]:
    from django.db import connection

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


def time_import(label: str, kind: str, file: Path) -> None:
    """The whole command, while this process keeps asking for the lock that a decision needs."""
    from django.db import connection, transaction

    started, longest_wait = time.perf_counter(), 0.0
    command = [sys.executable, str(MANAGE), f"import_{kind}", str(file)]
    with tempfile.TemporaryFile("w+") as log:
        child = subprocess.Popen(command, stdout=log, stderr=log)
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            asked = time.perf_counter()
            with transaction.atomic():
                longest_wait = max(longest_wait, time.perf_counter() - asked)
            time.sleep(0.05)
        _, child.returncode, used = ended
        if child.returncode:
            log.seek(0)
            sys.exit(log.read())
    lock = f", write lock {longest_wait:.1f} s" if connection.vendor == "sqlite" else ""
    print(
        f"{label}: {time.perf_counter() - started:.1f} s ({used.ru_utime + used.ru_stime:.1f} s "
        f"CPU), {used.ru_maxrss / 1024:.0f} MB{lock}"
    )


def time_searches(count: int) -> None:
    from rebooking.travel import search, trips
    from rebooking.travel.models import Booking

    refs = list(Booking.objects.order_by("pk").values_list("pk", flat=True)[:count])
    for order in ("earliest", "cheapest"):
        times, cpu, answered = [], [], 0
        for ref in refs:
            started, used = time.perf_counter(), time.process_time()
            need = search.need_of(trips.load(ref))
            answered += bool(need and search.shortlist(need, search.Wishes(order)).offers)
            times.append((time.perf_counter() - started) * 1000)
            cpu.append((time.process_time() - used) * 1000)
        at = quantiles(times, n=100)
        print(
            f"{len(refs)} searches for the {order}, {answered} with offers: "
            f"p50 {at[49]:.1f} ms, p95 {at[94]:.1f} ms, p99 {at[98]:.1f} ms "
            f"(this process's CPU: p95 {quantiles(cpu, n=100)[94]:.1f} ms)"
        )


def measure(folder: Path, total: int, per_day: int, bookings: int, searches: int) -> None:
    from django.db import connection

    from rebooking.management.base import migrate
    from rebooking.travel.models import Flight

    def flights(rows: int, seed: int = 1) -> Path:
        source = network.flights(per_day, seed)
        return network.write(folder / "flights.csv", network.FLIGHTS, source, rows)

    migrate()
    print(f"{connection.vendor}, {per_day:,} flights a day, load {os.getloadavg()[0]:.1f}")
    time_import(f"{total // 10:,} new flights", "flights", flights(total // 10))
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {Flight._meta.db_table}")
    time_import(f"{total:,} new flights", "flights", flights(total, seed=2))
    time_import("again, every row changed", "flights", file := flights(total))
    time_import("again, no row changed", "flights", file)

    rows = network.bookings(bookings, list(islice(network.flights(per_day), min(per_day, total))))
    file = network.write(folder / "bookings.csv", network.BOOKINGS, rows, bookings)
    time_import(f"{bookings:,} new bookings", "bookings", file)
    time_import("again, no row changed", "bookings", file)
    time_searches(searches)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flights", type=int, default=300_000)
    parser.add_argument("--per-day", type=int, default=6000, help="Flights a day.")
    parser.add_argument("--bookings", type=int, default=300_000)
    parser.add_argument("--searches", type=int, default=500)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, scratch_database(Path(folder)):
        django.setup()
        measure(Path(folder), asked.flights, asked.per_day, asked.bookings, asked.searches)


if __name__ == "__main__":
    main()
