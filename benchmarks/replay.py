"""Trying a draft policy on 100,000 past requests."""

import random
import time
from datetime import timedelta
from decimal import Decimal
from itertools import batched
from uuid import uuid4

from django.db import connection, transaction
from django.utils import timezone

from approvals.models import Approval, Budget
from approvals.replay import drafts, judging
from benchmarks import history

AGENT = "client:shop"
DRAFT = """
limit = { amount = 500, window_seconds = 86400 }
total = { amount = 400000, window_seconds = 86400 }

[tools.refund]
effect = "spend"
review = "over_limit"
amount_argument = "amount"
thresholds = [
    { argument = "amount", above = 590, then = "deny" },
    { argument = "reason", allowed = ["damaged", "late"] },
]
"""


def measure(quick=False):
    count = 10_000 if quick else 100_000
    with transaction.atomic():
        for batch in batched(_requests(count), 2000):
            Approval.objects.bulk_create(batch)
    history.settle()
    began, cpu = time.perf_counter(), time.process_time()
    report = judging.replay(drafts.read(DRAFT, AGENT))
    seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
    assert report.requests == count
    assert report.rejected.count
    work = f"Replaying {count:,} requests, of which {report.changed:,} change"
    yield f"{work}, {connection.vendor}", f"{seconds:.1f} s ({cpu:.1f} s of CPU)"


def _requests(count):
    """Over 30 days, three to a customer, under a limit of 100 for each request."""
    dice, now = random.Random(0), timezone.now()
    budgets = [Budget(agent=AGENT, subject=f"C-{number}") for number in range(count // 3)]
    Budget.objects.bulk_create(budgets, batch_size=2000)
    for number in range(count):
        at, budget = now - timedelta(days=30 * number / count), dice.choice(budgets)
        amount = Decimal(dice.randrange(100, 60_000)).scaleb(-2)
        outcome = "auto" if amount <= 100 else dice.choices(["approved", "rejected"], [9, 1])[0]
        reason = dice.choices(["damaged", "late", "other"], [5, 4, 1])[0]
        yield Approval(
            budget=budget,
            agent=AGENT,
            tool="refund",
            arguments={"customer": budget.subject, "amount": float(amount), "reason": reason},
            call_id=uuid4(),
            requested_at=at,
            subject=budget.subject,
            amount=amount,
            currency="USD",
            facts={"orders": number % 7},
            evidence={},
            replaces=[],
            rule="within_limit" if outcome == "auto" else "over_limit",
            limit=100,
            counted=amount if outcome == "auto" else 0,
            waiting_since=None if outcome == "auto" else at,
            outcome=outcome,
            decided_at=at,
        )
