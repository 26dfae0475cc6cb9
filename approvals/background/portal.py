"""This process's one event loop, as threads reach it."""

import asyncio
import atexit
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any

from anyio.from_thread import BlockingPortal, start_blocking_portal

resources = ExitStack()
"""Whatever lives on the loop. It is closed before the loop is."""

_portal: BlockingPortal | None = None
_loops: dict[BlockingPortal, asyncio.AbstractEventLoop] = {}
_lock = threading.Lock()


def attach(portal: BlockingPortal) -> None:
    """Call this on the server's loop, so that the process needs no second one."""
    global _portal
    _portal, _loops[portal] = portal, asyncio.get_running_loop()


def get() -> BlockingPortal:
    global _portal
    with _lock:
        if _portal is None:
            _portal = resources.enter_context(start_blocking_portal())
            _loops[_portal] = _portal.call(asyncio.get_running_loop)
            atexit.register(resources.close)
        return _portal


def start[T](function: Callable[[], Coroutine[Any, Any, T]]) -> Future[T]:
    """Run a coroutine on the loop. Unlike `start_task_soon`, this never waits for the loop."""
    return asyncio.run_coroutine_threadsafe(function(), _loops[get()])
