"""What a process does besides serving pages: passes and deliveries, and steps on a timer."""

import gc
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from threading import Event, Thread, Timer

from django.conf import settings

from agent import runs, spec
from agent.llm import interruptible
from agent.mcp import toolbox
from approvals import sweeper
from approvals.background import dispatch, health, timers
from approvals.desk.live.hints import AuditWatch
from rebooking.telemetry import gauges

POLL_SECONDS = 0.5
HEARTBEAT_SECONDS = 5
# On stopping, a model call gets this long before its run is handed back.
MODEL_GRACE_SECONDS = 3


def stop_signal() -> Event:
    """An event that SIGTERM and Ctrl-C set, in place of ending the process."""
    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop


def settle_memory() -> None:
    """Once started: the collector need not search what was loaded, nor look so often."""
    gc.freeze()
    gc.set_threshold(20_000)


def beat_until(stop: Event) -> None:
    """A process without /health touches a file instead, for as long as it is healthy."""

    def beat() -> None:
        if not health.database_fault():
            (settings.DATA_DIR / "heartbeat").touch()

    timers.repeat(beat, HEARTBEAT_SECONDS, stop)


@contextmanager
def working() -> Iterator[None]:
    for name in settings.AGENTS:
        toolbox.of(spec.get(name))
    dispatch.start()
    try:
        yield
    finally:
        patience = Timer(MODEL_GRACE_SECONDS, interruptible.interrupt)
        patience.start()
        dispatch.stop()
        patience.cancel()


@contextmanager
def sweeping() -> Iterator[None]:
    stop = Event()
    steps = [
        # On a timer of its own, because a sweep with much to expire takes a while.
        (runs.submit_due, POLL_SECONDS),
        (AuditWatch().look, POLL_SECONDS),
        (partial(sweeper.sweep, stop), sweeper.SECONDS),
    ]
    threads = [Thread(target=timers.repeat, args=(*step, stop)) for step in steps]
    gauges.start()
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()
