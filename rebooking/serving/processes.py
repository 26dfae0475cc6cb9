"""What a process does besides serving pages: passes and deliveries, and steps on a timer."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread, Timer

from django.conf import settings

from agent import leases, registry, runs
from agent.llm import interruptible
from agent.mcp import toolbox
from approvals import sweeper
from approvals.background import dispatch, health, timers
from rebooking.telemetry import gauges

POLL_SECONDS = 0.5
HEARTBEAT_SECONDS = 5
# On stopping, a model call gets this long before its run is handed back.
MODEL_GRACE_SECONDS = 3

stop_signal = timers.stop_signal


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


def prepare_passes() -> None:
    for name in settings.AGENTS:  # Not declared agents: their tool servers may be down.
        toolbox.of(registry.get(name))
    if dispatch.THREADS["new"] < settings.LLM_MAX_CALLS:
        dispatch.THREADS["new"] = settings.LLM_MAX_CALLS


def wind_down() -> Timer:
    """Passes that only wait give their runs back now, and those in a model call soon after."""
    dispatch.stopping.set()
    patience = Timer(MODEL_GRACE_SECONDS, interruptible.interrupt)
    patience.daemon = True
    patience.start()
    return patience


@contextmanager
def working() -> Iterator[None]:
    """Run passes and deliveries on this process's own threads."""
    prepare_passes()
    if settings.LLM_PROVIDER == "builtin" and not settings.AGENTS_FILE:
        # No pass waits on the network, so more threads would only compete for Python's lock.
        dispatch.THREADS.update({"new": 2, "resume": 2})
    dispatch.start()
    try:
        yield
    finally:
        patience = wind_down()
        dispatch.stop()
        patience.cancel()
        dispatch.run(leases.hand_back_unstarted)


@contextmanager
def sweeping() -> Iterator[None]:
    stop = sweeper.stopping
    steps = [
        # On a timer of its own, because a sweep with much to expire takes a while.
        (runs.submit_due, POLL_SECONDS),
        (sweeper.sweep, sweeper.SECONDS),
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
        stop.clear()
