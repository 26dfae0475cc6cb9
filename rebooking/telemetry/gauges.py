"""Gauges read from the database. Each time, one process reports them for all."""

import time
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import cache, partial
from threading import Event, Thread

from django.conf import settings
from django.db.models import Count, Min, Q
from django.utils import timezone
from opentelemetry.metrics import Meter

from approvals.background import timers
from approvals.models import Approval, Kind, Outcome, Use
from approvals.models.gate import ALLOWED
from approvals.telemetry import named
from rebooking.telemetry import variables
from rebooking.telemetry.models import Pulse

NOTE_SECONDS = 10

_next_note = 0.0


def note_sweep() -> None:
    """Sweeps come every second, and few of them are worth a commit."""
    global _next_note
    if time.monotonic() >= _next_note:
        Pulse.note("sweep")
        _next_note = time.monotonic() + NOTE_SECONDS


@cache
def start() -> None:
    """For a process that stays up. Its thread is never waited for, as a collector can hang."""
    if "metrics" in settings.TELEMETRY_SIGNALS:
        from rebooking.telemetry import sdk

        seconds = variables.read().OTEL_METRIC_EXPORT_INTERVAL / 1000
        arguments = (partial(_report, *sdk.shared_meter(), seconds), seconds, Event())
        Thread(target=timers.repeat, args=arguments, name="gauges", daemon=True).start()


def _report(meter: Meter, send: Callable[[], object], seconds: float) -> None:
    if not take_turn(seconds):
        return

    def gauge(name: str, unit: str, value: float, labels: dict[str, str] | None = None) -> None:
        meter.create_gauge(named(f"agent.{name}"), unit).set(value, labels)

    def age(since: datetime | None) -> float:
        return max(0.0, (timezone.now() - since).total_seconds()) if since else 0.0

    waiting = Approval.objects.filter(outcome=Outcome.PENDING, kind=Kind.REVIEW)
    found = waiting.aggregate(count=Count("*"), oldest=Min("waiting_since"))
    gauge("approval.pending", "{approval}", found["count"])
    gauge("approval.pending.age", "s", age(found["oldest"]))

    for use in (Use.UNUSED, Use.STARTED, Use.UNKNOWN):
        outstanding = Approval.objects.filter(outcome__in=ALLOWED, use=use)
        # Without a run, the caller is elsewhere and may take as long as it likes.
        oldest = Min("decided_at", filter=Q(run_id__isnull=False))
        found = outstanding.aggregate(count=Count("*"), oldest=oldest)
        labels = {named("approval.use"): str(use)}
        gauge("approval.outstanding", "{call}", found["count"], labels)
        gauge("approval.outstanding.age", "s", age(found["oldest"]), labels)

    # Where no sweep has ever run, the age counts from the first report.
    Pulse.objects.bulk_create([Pulse("sweep")], ignore_conflicts=True)
    gauge("sweep.age", "s", age(Pulse.objects.get(name="sweep").at))
    send()


def take_turn(seconds: float) -> bool:
    now = timezone.now()
    due = now - timedelta(seconds=seconds)
    Pulse.objects.bulk_create([Pulse("report", due)], ignore_conflicts=True)
    return bool(Pulse.objects.filter(name="report", at__lte=due).update(at=now))
