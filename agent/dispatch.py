"""Handing work to the background. It is only a hint: the rows say what is due."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Literal
from uuid import UUID

from django.db import close_old_connections, transaction

logger = logging.getLogger(__name__)

Lane = Literal["resume", "new", "deliver"]
Job = Callable[[UUID], object]

# Separate pools, so that an approved purchase never waits behind the model's backlog.
THREADS: dict[Lane, int] = {"resume": 8, "new": 32, "deliver": 2}

stopping = threading.Event()
"""Set while `stop` waits. A job that has only been waiting should leave its work undone."""

_pools: dict[Lane, ThreadPoolExecutor] = {}
_queued: set[tuple[Job, UUID, Lane]] = set()
_lock = threading.Lock()


def submit(job: Job, row_id: UUID, lane: Lane) -> None:
    """Run `job(row_id)` after the commit. In a process without pools, a server's poll will."""
    transaction.on_commit(partial(_enqueue, job, row_id, lane), robust=True)


def start() -> None:
    for lane, threads in THREADS.items():
        _pools[lane] = ThreadPoolExecutor(threads, thread_name_prefix=lane)


def stop() -> None:
    """Finish the jobs under way. Those still queued stay due for the next start."""
    stopping.set()
    with _lock:
        pools = list(_pools.values())
        _pools.clear()
        _queued.clear()
    for pool in pools:
        pool.shutdown(wait=False, cancel_futures=True)
    for pool in pools:
        pool.shutdown()
    stopping.clear()


def _enqueue(job: Job, row_id: UUID, lane: Lane) -> None:
    with _lock:
        if lane in _pools and (job, row_id, lane) not in _queued:
            _queued.add((job, row_id, lane))
            _pools[lane].submit(_run, job, row_id, lane)


def _run(job: Job, row_id: UUID, lane: Lane) -> None:
    with _lock:
        _queued.discard((job, row_id, lane))
    try:
        job(row_id)
    except Exception:
        logger.exception("%s(%s) failed", job.__name__, row_id)
    finally:
        close_old_connections()
