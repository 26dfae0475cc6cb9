"""Database outages, and a clock that leaves them out so that no run times out because of one."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from django.db import InterfaceError, OperationalError

ERRORS = (OperationalError, InterfaceError)
TOOL_ERROR_CODE = 503
"""The JSON-RPC error with which a tool that shares our database says that it is down."""

Cause = Literal["down", "probe"]

_lock = threading.Lock()
_causes: set[Cause] = set()
"""Why the clock is stopped. It runs while this is empty."""
_stopped_at = _lost_seconds = 0.0
_down_at = -math.inf


def is_the_statements_fault(error: Exception) -> bool:
    """The database answered, as with a missing table or a statement timeout. Waiting is no cure."""
    cause = error.__cause__
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None)
    # PostgreSQL's 57014 is a statement timeout, and its class 54 is a statement past some limit.
    return code in ("SQLITE_ERROR", "57014") or str(code).startswith("54")


def note_down() -> None:
    global _down_at
    _down_at = time.monotonic()
    _stop_clock("down")


def note_up() -> None:
    _start_clock("down")


def was_down(within_seconds: float) -> bool:
    return time.monotonic() - _down_at < within_seconds


@contextmanager
def probing() -> Iterator[None]:
    """Stop the clock during a statement that is slow only if the database is frozen or locked."""
    _stop_clock("probe")
    try:
        yield
    finally:
        _start_clock("probe")


def clock() -> float:
    """Like `time.monotonic`, but it stands still while the database is out."""
    with _lock:
        return (_stopped_at if _causes else time.monotonic()) - _lost_seconds


def _stop_clock(cause: Cause) -> None:
    global _stopped_at
    with _lock:
        if not _causes:
            _stopped_at = time.monotonic()
        _causes.add(cause)


def _start_clock(cause: Cause) -> None:
    global _lost_seconds
    with _lock:
        if _causes == {cause}:
            _lost_seconds += time.monotonic() - _stopped_at
        _causes.discard(cause)
