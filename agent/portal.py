"""This process's one event loop, as threads reach it."""

import atexit
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack
from typing import Any

from anyio.from_thread import BlockingPortal, start_blocking_portal
from django.db import close_old_connections

resources = ExitStack()
"""Whatever lives on the loop. It is closed before the loop is."""

_portal: BlockingPortal | None = None
_lock = threading.Lock()
_repeatable: set[Future[Any]] = set()
_is_interrupting = False


class Interrupted(BaseException):
    """The process is stopping. Like a cancellation, it is no fault of what it cuts short."""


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


def call_repeatable[T](function: Callable[[], Awaitable[T]]) -> T:
    """`call`, for a long wait that another process could as well begin again."""
    close_old_connections()
    future = get().start_task_soon(function)
    _repeatable.add(future)
    try:
        if _is_interrupting:
            future.cancel()
        return future.result()
    except CancelledError:
        raise Interrupted from None
    finally:
        _repeatable.discard(future)


def interrupt() -> None:
    """End every repeatable call, and any that is made from now on."""
    global _is_interrupting
    _is_interrupting = True
    for future in list(_repeatable):
        future.cancel()
