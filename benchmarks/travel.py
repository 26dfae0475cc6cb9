"""Imports and searches, on a made-up airline of 6,000 flights a day."""

import os
import subprocess
import sys
import tempfile
import time
from itertools import islice

from django.conf import settings
from django.db import connection, transaction

from benchmarks import network
from benchmarks.rig import ROOT, p95
from rebooking.travel import search, trips
from rebooking.travel.models import Booking, Flight

A_DAY = 6000


def time_import(kind, header, rows, total):
    """The whole command, while this process keeps asking for the lock that a decision needs."""
    file = network.write(settings.DATA_DIR / "in.csv", header, rows, total)
    started, longest_wait = time.perf_counter(), 0.0
    command = [sys.executable, "manage.py", f"import_{kind}", file]
    with tempfile.TemporaryFile("w+") as log:
        child = subprocess.Popen(command, cwd=ROOT, stdout=log, stderr=log)
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            asked = time.perf_counter()
            with transaction.atomic():
                longest_wait = max(longest_wait, time.perf_counter() - asked)
            time.sleep(0.05)
        _, child.returncode, used = ended
        log.seek(0)
        assert not child.returncode, log.read()
    lock = f", write lock {longest_wait:.1f} s" if connection.vendor == "sqlite" else ""
    return f"{time.perf_counter() - started:.1f} s, {used.ru_maxrss / 1024:.0f} MB{lock}"


def time_searches(refs, order):
    times = []
    for ref in refs:
        started = time.perf_counter()
        if need := search.need_of(trips.load(ref)):
            search.shortlist(need, search.Wishes(order))
            times.append((time.perf_counter() - started) * 1000)
    return f"{order} p95 {p95(times):.1f} ms"


def measure(total=300_000):
    def flights(rows, seed):
        return time_import("flights", network.FLIGHTS, network.flights(A_DAY, seed), rows)

    database = connection.display_name
    yield f"Import {total // 10:,} flights, {database}", flights(total // 10, 1)
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {Flight._meta.db_table}")
    yield f"Import {total:,} flights, {database}", flights(total, 2)
    yield "The same, with every row changed", flights(total, 1)

    rows = network.bookings(total, list(islice(network.flights(A_DAY), A_DAY)))
    took = time_import("bookings", network.BOOKINGS, rows, total)
    yield f"Import {total:,} bookings, {database}", took
    refs = list(Booking.objects.order_by("pk").values_list("pk", flat=True)[:500])
    searches = ", ".join(time_searches(refs, order) for order in ("earliest", "cheapest"))
    yield f"Search {total:,} flights for {len(refs)} bookings, {database}", searches
