"""Gauges read from the database. Each time, one process reports them for all."""

import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from threading import Event, Thread

from django.conf import settings
from django.db.models import Count, Min
from django.utils import timezone
from opentelemetry.metrics import Meter

from approvals.models import Approval, Kind, Outcome, Use
from approvals.models.gate import ALLOWED
from approvals.telemetry import named
from rebooking import loops
from rebooking.telemetry import variables
from rebooking.telemetry.models import Pulse

NOTE_SECONDS = 10
UNFINISHED = (Use.UNUSED, Use.STARTED, Use.UNKNOWN)

_next_note = 0.0


def note_sweep() -> None:
    """Sweeps come every second, and few of them are worth a commit."""
    global _next_note
    if time.monotonic() >= _next_note:
        Pulse("sweep").save()
        _next_note = time.monotonic() + NOTE_SECONDS


def start() -> None:
    """For a process that stays up. Its thread is never waited for, as a collector can hang."""
    if "metrics" in settings.TELEMETRY_SIGNALS:
        from rebooking.telemetry import sdk

        seconds = variables.read().OTEL_METRIC_EXPORT_INTERVAL / 1000
        arguments = (partial(_report, *sdk.shared_meter(), seconds), seconds, Event())
        Thread(target=loops.repeat, args=arguments, name="gauges", daemon=True).start()


def _report(meter: Meter, send: Callable[[], object], seconds: float) -> None:
    if not _take_turn(seconds):
        return

    def gauge(name: str, unit: str, value: float, labels: dict[str, str] | None = None) -> None:
        meter.create_gauge(named(f"agent.{name}"), unit).set(value, labels)

    waiting = Approval.objects.filter(outcome=Outcome.PENDING, kind=Kind.REVIEW)
    queue = waiting.aggregate(count=Count("pk"), oldest=Min("waiting_since"))
    outstanding = Approval.objects.filter(outcome__in=ALLOWED, use__in=UNFINISHED)
    uses = dict(outstanding.values_list("use").annotate(calls=Count("*")))
    # Where no sweep has ever run, the age counts from the first report.
    sweep, _ = Pulse.objects.get_or_create(name="sweep")
    now = timezone.now()

    gauge("approval.pending", "{approval}", queue["count"])
    gauge("approval.pending.age", "s", (now - (queue["oldest"] or now)).total_seconds())
    for use in UNFINISHED:
        gauge("approval.outstanding", "{call}", uses.get(use, 0), {named("approval.use"): str(use)})
    gauge("sweep.age", "s", (now - sweep.at).total_seconds())
    send()


def _take_turn(seconds: float) -> bool:
    now = timezone.now()
    due = Pulse.objects.filter(name="report", at__lte=now - timedelta(seconds=seconds))
    return bool(due.update(at=now)) or Pulse.objects.get_or_create(name="report")[1]
