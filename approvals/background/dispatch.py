"""Thread pools for background jobs. A submitted job is only a hint: the rows say what is due."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Literal, Protocol
from uuid import UUID

from django.db import close_old_connections, transaction

from approvals.background import health, outages

logger = logging.getLogger(__name__)

Lane = Literal["resume", "new", "deliver", "batch"]
Job = Callable[[UUID], object]

# Separate pools, so that an approved purchase never waits behind the model's backlog.
# "batch" is for jobs that take a minute. "deliver" grows to a thread for each route.
THREADS: dict[Lane, int] = {"resume": 8, "new": 32, "deliver": 2, "batch": 2}
# Behind more jobs than this, work waits in the database, where limits on the backlog count it.
ROOM = 32


class Broker(Protocol):
    def send(self, job: Job, row_id: UUID, lane: Lane) -> None: ...

    def send_missing(self, job: Job, due: Sequence[UUID], lane: Lane) -> None: ...


broker: Broker | None = None
"""Set this to have jobs run by other processes, and not by this one's pools."""

stopping = threading.Event()
"""Set while the process stops. A job that has only been waiting should leave its work undone."""

_pools: dict[Lane, ThreadPoolExecutor] = {}
_unfinished: Counter[Lane] = Counter()
_queued: set[tuple[Job, UUID, Lane]] = set()
_lock = threading.Lock()


def submit(job: Job, row_id: UUID, lane: Lane) -> None:
    """Run `job(row_id)` after the commit. If the hint reaches nobody, a sweep makes up for it."""
    send = broker.send if broker else _queue
    transaction.on_commit(partial(send, job, row_id, lane), robust=True)


def remind(job: Job, due: Sequence[UUID], lane: Lane) -> None:
    """Submit again whichever of a lane's due rows, oldest first, may have lost their hints."""
    if not broker:
        for row_id in due:
            _queue(job, row_id, lane)
    elif due:
        broker.send_missing(job, due, lane)


def has_room(lane: Lane) -> bool:
    """Whether a job submitted now would start soon, in this process."""
    return lane in _pools and not stopping.is_set() and _unfinished[lane] < ROOM


def start() -> None:
    for lane, threads in THREADS.items():
        _pools[lane] = ThreadPoolExecutor(threads, thread_name_prefix=lane)


def finish() -> None:
    """Take no more jobs, and wait for those already taken."""
    with _lock:
        pools = list(_pools.values())
        _pools.clear()
    for pool in pools:
        pool.shutdown()


def stop() -> None:
    """Wait for the jobs under way. Rows that are still queued stay due for the next start."""
    stopping.set()
    finish()
    stopping.clear()


def run(job: Callable[[], object]) -> None:
    """Log any failure, and give the thread's database connection back."""
    try:
        job()
    except outages.ERRORS as error:
        health.report(error, logging.WARNING)
    except Exception:
        logger.exception("A background job failed")
    finally:
        close_old_connections()


def _queue(job: Job, row_id: UUID, lane: Lane) -> None:
    with _lock:
        if lane in _pools and (job, row_id, lane) not in _queued:
            _queued.add((job, row_id, lane))
            _unfinished[lane] += 1
            _pools[lane].submit(_take, job, row_id, lane)


def _take(job: Job, row_id: UUID, lane: Lane) -> None:
    with _lock:
        _queued.remove((job, row_id, lane))
    try:
        if not stopping.is_set():
            run(partial(job, row_id))
    finally:
        with _lock:
            _unfinished[lane] -= 1
