"""Steps that a process repeats until it is told to stop."""

import signal
from collections.abc import Callable
from threading import Event

from approvals.background import dispatch


def repeat(step: Callable[[], object], seconds: float, stop: Event) -> None:
    """Until `stop` is set, outliving any failure. The step under way is finished first."""
    while not stop.is_set():
        dispatch.run(step)
        stop.wait(seconds)


def stop_signal() -> Event:
    """An event that SIGTERM and Ctrl-C set, in place of ending the process."""
    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop
