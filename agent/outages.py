"""When this process could not reach the database, so that no run is charged for that time."""

import math
import threading
import time

_lock = threading.Lock()
_down_since: float | None = None
_back_since = -math.inf
_lost_seconds = 0.0


def note_down() -> None:
    global _down_since
    with _lock:
        _down_since = _down_since or time.monotonic()


def note_up() -> None:
    global _down_since, _back_since, _lost_seconds
    with _lock:
        if _down_since:
            _back_since = time.monotonic()
            _lost_seconds += _back_since - _down_since
            _down_since = None


def is_down() -> bool:
    return _down_since is not None


def seconds_up() -> float:
    return 0 if is_down() else time.monotonic() - _back_since


def clock() -> float:
    """Like `time.monotonic`, but it stands still while the database is down."""
    with _lock:
        return (_down_since or time.monotonic()) - _lost_seconds
