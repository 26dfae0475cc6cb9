"""Handing work to the background. It is only a hint: the rows say what is due."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from typing import TYPE_CHECKING, Literal
from uuid import UUID

from django.conf import settings
from django.db import close_old_connections, transaction

from approvals.background import outages

if TYPE_CHECKING:
    from rebooking.serving.broker import Outbox

logger = logging.getLogger(__name__)

Lane = Literal["resume", "new", "deliver"]
Job = Callable[[UUID], object]

# Separate pools, so that an approved purchase never waits behind the model's backlog.
THREADS: dict[Lane, int] = {"resume": 8, "new": max(32, settings.LLM_MAX_CALLS), "deliver": 2}

stopping = threading.Event()
"""Set while `stop` waits. A job that has only been waiting should leave its work undone."""

_pools: dict[Lane, ThreadPoolExecutor] = {}
_queued: set[tuple[Job, UUID, Lane]] = set()
_lock = threading.Lock()


def submit(job: Job, row_id: UUID, lane: Lane) -> None:
    """Run `job(row_id)` after the commit. If the hint reaches nobody, a sweep makes up for it."""
    hand_over = outbox().send if settings.REDIS_URL else run_here
    transaction.on_commit(partial(hand_over, job, row_id, lane), robust=True)


def remind(job: Job, due: Sequence[UUID], lane: Lane) -> None:
    """Submit again whichever of a lane's due rows, oldest first, may have lost their hints."""
    if not settings.REDIS_URL:
        for row_id in due:
            run_here(job, row_id, lane)
    elif due:
        outbox().top_up(job, due, lane)


@cache
def outbox() -> "Outbox":
    from rebooking.serving.broker import Outbox  # Loads Celery, which one machine never needs.

    return Outbox()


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


def run_here(job: Job, row_id: UUID, lane: Lane) -> Future[None] | None:
    """Queue a job for this process's own pools, if it has any and the job is not queued yet."""
    with _lock:
        if lane not in _pools or (job, row_id, lane) in _queued:
            return None
        _queued.add((job, row_id, lane))
        return _pools[lane].submit(_run, job, row_id, lane)


def _run(job: Job, row_id: UUID, lane: Lane) -> None:
    with _lock:
        _queued.discard((job, row_id, lane))
    try:
        job(row_id)
    except outages.ERRORS as error:
        logger.warning("%s is waiting for the database: %s", row_id, type(error).__name__)
    except Exception:
        logger.exception("%s(%s) failed", job.__name__, row_id)
    finally:
        close_old_connections()
