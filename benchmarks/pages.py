"""Every page, API call and command, first with little data and then with much."""

import json
import re
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import closing
from itertools import islice
from statistics import median

from django.conf import settings
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from approvals.desk import news
from approvals.models import Approval, AuditEntry, Case
from benchmarks import history, network, visitors
from benchmarks.rig import ROOT, Http, Rig, p95
from benchmarks.visitors import form
from rebooking.travel.models import Booking, Change, Flight
from tests.support.api import Api

LOG = "/admin/approvals/auditentry/"
MAIN_PAGES = ["Queue", "Decision page", "Audit search", "Insights"]
ROUNDS = 8
ID = re.compile(r"[0-9a-f-]{36}|R[0-9A-F]{6}")


def command(*words):
    began = time.perf_counter()
    ended = subprocess.run([sys.executable, "manage.py", *words], cwd=ROOT, capture_output=True)
    assert not ended.returncode, ended.stderr
    return time.perf_counter() - began


def load(days, bookings):
    """The made-up airline. Loading more keeps what was there."""
    first_day = list(islice(network.flights(6000), 6000))
    for kind, header, rows, total in (
        ("flights", network.FLIGHTS, network.flights(6000), days * 6000),
        ("bookings", network.BOOKINGS, network.bookings(bookings, first_day), bookings),
    ):
        command(f"import_{kind}", network.write(settings.DATA_DIR / "in.csv", header, rows, total))


class Tour:
    """It asks for everything, and keeps each request's times."""

    def __init__(self, http):
        self.http, self.times = http, defaultdict(list)
        self.client, self.boss = Api("operator", "client"), Api("supervisor", "supervisor")
        self.reviewer = visitors.staff(Api("reviewer", "reviewer").user)
        User.objects.filter(username="supervisor").update(is_staff=True, is_superuser=True)
        self.admin = visitors.staff(self.boss.user)
        free = Booking.objects.exclude(pk__in=Approval.objects.values("subject"))
        self.refs = iter(free.values_list("pk", flat=True)[:2000])

    def call(self, who, method, path, body=None, name=""):
        headers, began = getattr(who, "headers", who), time.perf_counter()
        answer = self.http.raw(
            method, path, json.dumps(body) if isinstance(body, dict) else body, **headers
        )
        self.times[f"{method} {ID.sub('…', path)}{name}"].append(time.perf_counter() - began)
        return answer

    def park(self):
        for ref in self.refs:
            if card := visitors.ask(self.http, self.client, ref):
                return Approval.objects.get(pk=card["approvalId"])
        raise AssertionError("nobody is left to ask")

    def change_things(self):
        call, boss, client, reviewer = self.call, self.boss, self.client, self.reviewer
        one, two, three, four = (self.park() for _ in range(4))
        call(client, "POST", "/runs", {"message": "Hello", "bookingRef": next(self.refs)})
        call(boss, "POST", f"/approvals/{one.pk}/extend")
        call(boss, "POST", f"/approvals/{one.pk}", {"approved": True})
        call(client, "POST", f"/approvals/{two.pk}/withdraw")
        call(reviewer, "POST", f"/desk/approvals/{three.pk}/", form(do="reject"))
        call(boss, "POST", f"/bookings/{three.subject}/lift", {})
        case = Case.objects.get(key=three.subject)
        for do in ("claim", "write", "close"):
            case.refresh_from_db()
            fields = form(do=do, text="Hi", version=news.version_of(case))
            call(reviewer, "POST", f"/desk/cases/{case.pk}/", fields, f" ({do})")
        call(reviewer, "POST", "/desk/several/", form(do="approve", approve=four.pk))
        for method in ("PUT", "DELETE"):
            call(boss, method, "/controls/pause")

        order = {"tool": "refund", "arguments": {}, "subject": next(self.refs)}
        asked = json.loads(call(client, "POST", "/gate/requests", order))
        call(boss, "POST", f"/approvals/{asked['approvalId']}", {"approved": True})
        path = f"/gate/requests/{asked['requestId']}"
        call(client, "GET", path)
        call(client, "POST", f"{path}/claim", order)
        call(client, "POST", f"{path}/result", {"status": "done"})

        booking = Booking.objects.get(pk=two.subject)
        call(reviewer, "POST", "/", form(reference=booking.ref, surname=booking.surname))
        traveller = visitors.traveller(booking.ref, booking.surname)
        if card := re.search(rb'name="card" value="([^"]+)', call(traveller, "GET", "/")):
            call(traveller, "POST", "/chat/choose", form(card=card[1]))
        call(traveller, "POST", "/chat/send", form(text="Thank you."))
        call(traveller, "POST", "/chat/person")
        call(traveller, "POST", "/chat/sign-out")

    def read_things(self):
        approval, case = self.park(), Case.objects.filter(closed_at=None).earliest("opened_at")
        entry = AuditEntry.objects.filter(approval_id=approval.pk).first()
        chosen = Approval.objects.filter(outcome="pending").values_list("pk", flat=True)[:50]
        api = ["health", "openapi.json", "controls", "changes", "approvals"]
        api += ["approvals?outcome=all", "approvals?outcome=auto", f"approvals/{approval.pk}"]
        api += [f"runs/{approval.run_id}", f"bookings/{approval.subject}"]
        desk = ["cases/", "cases/?view=closed", "cases/?q=nguy", "cases/?q=nobody", "changes.csv"]
        desk += [f"cases/{case.pk}/"]
        admin = ["", "auth/user/", "travel/hotel/", "travel/change/", "travel/flight/upload/"]
        admin += [f"travel/{kind}/{q}" for kind in ("flight", "booking") for q in ("", "?q=DFW")]
        admin += [f"travel/booking/{approval.subject}/change/"]
        logs = [f"run/{approval.run_id}/", f"{entry.pk}/change/", "export.csv?q=B7"]
        for who, start, paths in (
            ({}, "/", ["accounts/login/"]),
            (self.boss, "/", api),
            (self.reviewer, "/desk/", desk),
            (self.admin, "/admin/", admin),
            (self.admin, LOG, logs),
        ):
            for path in paths * ROUNDS:
                self.call(who, "GET", start + path)
        for _ in range(ROUNDS):
            self.call(self.reviewer, "GET", "/desk/several/?" + form(id=list(chosen)))

    def main_pages(self):
        """Yields each way to ask for the main pages."""
        for query in ("", "?view=mine", "?view=decided", "?tool=rebook", "?q=nguy", "?q=nobody"):
            yield "Queue", self.reviewer, f"/desk/{query}"
        for _ in range(3):
            yield "Decision page", self.reviewer, f"/desk/approvals/{self.park().pk}/"
        for span in ("hour", "day", "month"):
            yield "Insights", self.reviewer, f"/desk/insights/?span={span}"
        middle = AuditEntry.objects.filter(run_id__isnull=False)[AuditEntry.objects.count() // 4]
        for query in (
            "",
            f"before={middle.pk}",
            f"q={middle.subject}",
            f"q={middle.run_id}",
            "reviewer=reviewer0&tool=add_hotel&outcome=rejected",
            "reviewer=reviewer0&outcome=auto",
            "tool=unknown",
            "tool=rebook&outcome=expired",
            f"since={middle.at.date()}&until={middle.at.date()}",
        ):
            yield "Audit search", self.admin, f"{LOG}?{query}"

    def time_main_pages(self, rounds):
        """For each page, its slowest way with that way's p95, and the most queries of any."""
        slowest, most = {}, defaultdict(int)
        for name, headers, path in list(self.main_pages()):
            here = Client(SERVER_NAME=settings.ALLOWED_HOSTS[0], headers=headers)
            connection.queries_log.clear()
            with CaptureQueriesContext(connection) as queries:
                assert here.get(path).status_code == 200
            most[name] = max(most[name], len(queries))
            self.http.close()
            self.call(headers, "GET", path)
            self.times.clear()
            for _ in range(rounds):
                self.call(headers, "GET", path)
            [(way, times)] = self.times.items()
            slowest.setdefault(name, []).append((p95(times) * 1000, way))
        self.times.clear()
        return slowest, most


def commands():
    today = str(timezone.now().date())
    for words in (
        ["sweep_approvals", "--once"],
        ["verify_audit"],
        ["export_changes"],
        ["issue_token", "someone", "--role", "client"],
        ["erase_trips", "--before", today],
    ):
        yield command(*words), words[0]


def everything_else(tour, label):
    tour.http.close()
    for _ in range(ROUNDS):
        tour.change_things()
    tour.read_things()
    found = sorted(((median(times), way) for way, times in tour.times.items()), reverse=True)
    slowest = ", ".join(f"`{way[:40]}` {seconds * 1000:.0f} ms" for seconds, way in found[:4])
    middle = median(seconds for seconds, _ in found) * 1000
    return f"{len(found)} other pages and calls, {label}", f"Median {middle:.0f} ms; {slowest}"


def command_row(label):
    found = sorted(commands(), reverse=True)
    return f"Commands, {label}", ", ".join(f"`{name}` {s:.1f} s" for s, name in found)


def measure(pending=10_000, decided=30_000, entries=1_000_000):
    database = connection.display_name
    load(days=2, bookings=1000)
    users = history.reviewers(20)
    with Rig() as rig:
        server = rig.product(APPROVAL_LIMIT=1, APPROVAL_TIMEOUT_SECONDS=3600)
        http = rig.enter_context(closing(Http(server.port)))
        tour = Tour(http)
        yield everything_else(tour, f"{database}, little data")
        _, few_queries = tour.time_main_pages(2)
        yield command_row(f"{database}, little data")

    load(days=15, bookings=60_000)
    history.add_requests(pending, decided, users)
    history.add_entries(entries // 20, users[0])
    history.settle()
    sizes = [f"{model.objects.count():,}" for model in (Flight, Booking, Change, AuditEntry)]
    yield command_row(
        "{}, {} flights, {} bookings, {} changes, {} entries".format(database, *sizes)
    )
    history.repeat_entries(19)
    history.settle()

    with Rig() as rig:
        server = rig.product(APPROVAL_LIMIT=1, APPROVAL_TIMEOUT_SECONDS=3600)
        tour = Tour(rig.enter_context(closing(Http(server.port))))
        ways, queries = tour.time_main_pages(30)
        for name in MAIN_PAGES:
            (plain, _), (worst, way) = ways[name][0], max(ways[name])
            yield (
                f"{name}, {database}, {pending:,} pending and {entries:,} audit entries",
                f"p95 {plain:.0f} ms; slowest of {len(ways[name])} ways {worst:.0f} ms (`{way}`); "
                f"{queries[name]} queries, and {few_queries[name]} with little data",
            )
        yield everything_else(tour, f"{database}, much data")
