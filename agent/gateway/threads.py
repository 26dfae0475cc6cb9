"""The gateway lives on the event loop, and leaves it only to query or to make a gated call."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from channels.db import DatabaseSyncToAsync

# Apart, so that slow tools never keep a token from being checked or a result from being fetched.
_for_queries = ThreadPoolExecutor(4, thread_name_prefix="gateway-queries")
_for_tools = ThreadPoolExecutor(64, thread_name_prefix="gateway-tools")

is_stopping: Callable[[], bool] = lambda: False  # noqa: E731
"""Whoever runs the web server sets this, so that held calls are answered before it stops."""


async def query[T](job: Callable[[], T]) -> T:
    return await _on(_for_queries, job)


async def reach_server[T](job: Callable[[], T]) -> T:
    """For a job that waits for a tool server. Once begun, it ends even if its client has gone."""
    return await _on(_for_tools, job)


async def _on[T](pool: ThreadPoolExecutor, job: Callable[[], T]) -> T:
    result: T = await DatabaseSyncToAsync(job, thread_sensitive=False, executor=pool)()
    return result


def finish() -> None:
    """Wait for the calls under way, which would become unknown if their servers closed first."""
    _for_tools.shutdown(cancel_futures=True)
