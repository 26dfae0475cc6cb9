"""This process's one event loop, as threads reach it."""

import asyncio
import atexit
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import ExitStack
from functools import cache
from typing import Any

from anyio.from_thread import BlockingPortal, start_blocking_portal

resources = ExitStack()
"""Whatever lives on the loop. It is closed before the loop is."""

_portal: BlockingPortal | None = None
_lock = threading.Lock()


def attach(portal: BlockingPortal) -> None:
    """Use the server's loop, so that the process needs no second one."""
    global _portal
    _portal = portal


def get() -> BlockingPortal:
    global _portal
    with _lock:
        if _portal is None:
            _portal = resources.enter_context(start_blocking_portal())
            atexit.register(resources.close)
        return _portal


def start[T](function: Callable[[], Coroutine[Any, Any, T]]) -> Future[T]:
    """Run a coroutine on the loop. Unlike `start_task_soon`, this never waits for the loop."""
    loop = _loop_of(get())
    return asyncio.run_coroutine_threadsafe(function(), loop)


@cache
def _loop_of(portal: BlockingPortal) -> asyncio.AbstractEventLoop:
    return portal.call(asyncio.get_running_loop)
