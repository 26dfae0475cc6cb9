"""The audit log's pages and export with a million entries: `python -m benchmarks audit`."""

import json
import random
import time
from datetime import UTC, datetime, timedelta
from itertools import batched
from statistics import quantiles
from uuid import uuid4

from django.conf import settings
from django.contrib.auth.models import User
from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext

from approvals import audit, chain
from approvals.actors import COMMAND
from approvals.models import AuditEntry, AuditSeal, Member

ENTRIES = 1_000_000
LOG = "/admin/approvals/auditentry/"
START = datetime(2025, 1, 1, tzinfo=UTC)
DATA = json.dumps({"arguments": {"flight_id": "FL-301"}, "reason": "Over the limit. " * 20})
STORIES = {
    ("auto",) * 3: 60,
    ("pending", "approved", "approved", "approved"): 34,
    ("pending", "rejected"): 5,
    ("pending", "expired"): 1,
}


def entries(reviewers):
    """A year of runs. Reviewers come and go, so that an early one's entries all lie far back."""
    count = 0
    while count < ENTRIES:
        [story] = random.choices(list(STORIES), list(STORIES.values()))
        [tool] = random.choices(["rebook", "add_hotel"], [4, 1])
        same = {
            "run_id": uuid4(),
            "approval_id": uuid4(),
            "subject": f"B{count // 8}",
            "tool": tool,
        }
        for step, outcome in enumerate(story):
            decides = step == 1 and outcome in ("approved", "rejected")
            user = reviewers[count * len(reviewers) // (ENTRIES + 4)] if decides else None
            at = START + timedelta(days=365 * count / ENTRIES)
            yield AuditEntry(at=at, user=user, outcome=outcome, action="step", data=DATA, **same)
            count += 1


def fill():
    reviewers = [User.objects.create(username=f"reviewer{number}") for number in range(10)]
    Member.objects.bulk_create(Member(user=user, roles=["auditor"]) for user in reviewers)
    for batch in batched(entries(reviewers), 50_000):
        AuditEntry.objects.bulk_create(batch, batch_size=2000)
    # The page's worst case: its newest seal is a full one.
    AuditSeal.objects.create(number=1, entry_ids=[], gaps=[], last_id=AuditEntry.objects.last().pk)
    with transaction.atomic():
        for _ in range(chain.BATCH):
            audit.record("step", COMMAND)
    chain.seal_next()
    if connection.vendor == "postgresql":  # As autovacuum would have.
        connection.cursor().execute("VACUUM ANALYZE")
    return reviewers[0]


def measure():
    settings.ALLOWED_HOSTS.append("testserver")
    client = Client()
    client.force_login(fill(), "django.contrib.auth.backends.ModelBackend")
    middle = AuditEntry.objects.get(pk=ENTRIES // 2)
    for query in [
        "",
        f"?before={middle.pk}",
        f"?q={middle.subject}",
        f"?q={middle.run_id}",
        f"?q={middle.subject}&tool={middle.tool}&outcome={middle.outcome}",
        "?reviewer=reviewer0",
        "?tool=add_hotel",
        "?tool=unknown",
        "?outcome=expired",
        "?since=2025-03-01&until=2025-03-02",
        "?reviewer=reviewer0&tool=add_hotel&outcome=rejected&since=2025-01-10",
        "?reviewer=reviewer0&tool=rebook",
        "?reviewer=reviewer0&outcome=auto",
        "?tool=rebook&until=2026-01-01&before=1000",
        "?tool=rebook&outcome=withdrawn",
        "?tool=unknown&outcome=auto",
        f"run/{middle.run_id}/",
    ]:
        with CaptureQueriesContext(connection) as queries:
            assert client.get(LOG + query).status_code == 200
        count, times, cpu = len(queries), [], time.process_time()
        for _ in range(40):
            began = time.perf_counter()
            client.get(LOG + query)
            times.append((time.perf_counter() - began) * 1000)
        cuts = quantiles(times, n=20, method="inclusive")
        cpu = (time.process_time() - cpu) * 1000 / len(times)
        figure = (
            f"median {cuts[9]:.0f} ms, p95 {cuts[18]:.0f} ms, CPU {cpu:.0f} ms, {count} queries"
        )
        yield f"Audit log `{query or '/'}`", figure, "p95 under 50 ms"
    for kind in ("csv", "jsonl"):
        began = time.perf_counter()
        response = client.get(f"{LOG}export.{kind}?since=2025-06-01&until=2025-06-30")
        rate = sum(piece.count(b"\n") for piece in response) / (time.perf_counter() - began)
        yield f"Audit export, {kind}", f"{rate:,.0f} entries/s", ""
