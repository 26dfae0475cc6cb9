"""This process's one event loop, as threads reach it."""

import atexit
import threading
from collections.abc import Awaitable, Callable
from contextlib import ExitStack

from anyio.from_thread import BlockingPortal, start_blocking_portal
from django.db import close_old_connections

resources = ExitStack()
"""Whatever lives on the loop. It is closed before the loop is."""

_portal: BlockingPortal | None = None
_lock = threading.Lock()


def attach(portal: BlockingPortal) -> None:
    """Use the server's loop, where the in-memory channel layer's listeners are."""
    global _portal
    _portal = portal


def get() -> BlockingPortal:
    global _portal
    with _lock:
        if _portal is None:
            _portal = resources.enter_context(start_blocking_portal())
            atexit.register(resources.close)
        return _portal


def call[T](function: Callable[[], Awaitable[T]]) -> T:
    """Wait for the loop, holding no database connection meanwhile."""
    close_old_connections()
    return get().call(function)
