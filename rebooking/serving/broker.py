"""Hints between machines: Celery carries them over Redis to some worker's own thread pools."""

import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit
from uuid import UUID

from celery import Celery
from celery.platforms import EX_OK
from celery.worker import state
from celery.worker.consumer import Consumer
from django.conf import settings
from kombu.messaging import Producer

from approvals.background import dispatch
from approvals.background.dispatch import Job, Lane

logger = logging.getLogger(__name__)

TASK = "rebooking.hint"
TIMEOUT_SECONDS = 2


def _url() -> str:
    """Unlike redis-py, Celery checks no certificate unless the address tells it to."""
    url = urlsplit(settings.REDIS_URL)
    if url.scheme != "rediss":
        return str(settings.REDIS_URL)
    query = {"ssl_cert_reqs": "required", "ssl_check_hostname": "true"} | dict(parse_qsl(url.query))
    return str(url._replace(query=urlencode(query)).geturl())


def _app() -> Celery:
    # Celery lets these override its settings, and they were set for some other program.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        os.environ.pop(name, None)
    app = Celery("rebooking", broker=_url(), fixups=[], set_as_current=False)
    app.conf.update(
        task_ignore_result=True,
        task_publish_retry=False,
        worker_enable_remote_control=False,
        worker_prefetch_multiplier=0,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        broker_transport_options={
            "global_keyprefix": "rebooking:",
            "ack_emulation": False,  # The rows say what is due, so Redis need not keep copies.
            "priority_steps": [0],
            "max_retries": 0,
            "socket_timeout": TIMEOUT_SECONDS,
            "socket_connect_timeout": TIMEOUT_SECONDS,
        },
    )
    return app


def _name(job: Job) -> str:
    return f"{job.__module__}.{job.__name__}"


def _warn(error: Exception, *_: object) -> None:
    logger.warning("Redis is not answering, so work waits: %s", type(error).__name__)


class Outbox:
    """Sends from a thread of its own, so that no request or pass ever waits for Redis."""

    def __init__(self) -> None:
        self._app = _app()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="outbox")
        self._producer: Producer | None = None
        self._failures = 0
        self._is_failing = False

    def send(self, job: Job, row_id: UUID, lane: Lane) -> None:
        self._later(partial(self._send, job, [row_id], lane))

    def top_up(self, job: Job, due: Sequence[UUID], lane: Lane) -> None:
        """Send only as many as the queue is short of. Those longest overdue are the lost ones."""

        def send_missing(producer: Producer) -> None:
            queued = self._app.amqp.queues[lane](producer.channel).queue_declare().message_count
            self._send(job, due[: max(len(due) - queued, 0)], lane, producer)

        self._later(send_missing)

    def _send(self, job: Job, row_ids: Sequence[UUID], lane: Lane, producer: Producer) -> None:
        for row_id in row_ids:
            self._app.send_task(
                TASK, (_name(job), str(row_id)), queue=lane, producer=producer, ignore_result=True
            )

    def _later(self, step: Callable[[Producer], None]) -> None:
        self._thread.submit(self._try, step, self._failures)

    def _try(self, step: Callable[[Producer], None], failures: int) -> None:
        if failures < self._failures:
            return  # It was queued behind a failure, and would only wait for the same one.
        try:
            self._producer = self._producer or self._app.amqp.Producer(
                self._app.connection_for_write()
            )
            step(self._producer)
            self._is_failing = False
        except Exception as error:
            if not self._is_failing:
                _warn(error)
            self._is_failing = True
            self._failures += 1
            if self._producer:
                self._producer.connection.collect()
            self._producer = None


@contextmanager
def receiving(jobs: Sequence[Job], on_failure: Callable[[], object]) -> Iterator[threading.Event]:
    """Feed this process's pools, with `jobs` only. The event is set if Celery gives a lane up."""
    has_failed = threading.Event()

    def consume(lane: Lane) -> None:
        try:
            _consume(lane, {_name(job): job for job in jobs})
        finally:
            has_failed.set()
            on_failure()

    for lane in dispatch.THREADS:
        threading.Thread(target=consume, args=[lane], name=f"inbox {lane}", daemon=True).start()
    try:
        yield has_failed
    finally:
        state.should_stop = EX_OK


class _EagerConsumer(Consumer):  # type: ignore[misc]
    def ensure_connected(self, conn: Any) -> Any:
        """Celery's own pause between tries grows to 30 s, and runs would wait as long."""
        return conn.ensure_connection(
            _warn, interval_start=1, interval_step=1, interval_max=2, callback=state.maybe_shutdown
        )


def _consume(lane: Lane, jobs: dict[str, Job]) -> None:
    """A Celery worker for one lane. It leaves hints to other machines while its pool is busy."""
    app: Any = _app()
    app.set_current()
    spare_threads = threading.Semaphore(dispatch.THREADS[lane] - 1)

    def take(name: str, row_id: str) -> None:
        if future := dispatch.run_here(jobs[name], UUID(row_id), lane):
            future.add_done_callback(lambda _: spare_threads.release())
            spare_threads.acquire()

    app.task(take, name=TASK, shared=False, lazy=False)
    app.WorkController(
        queues=[lane],
        pool_cls="solo",
        consumer_cls=_EagerConsumer,
        use_eventloop=False,  # Celery has one event loop in a process, and lanes cannot share it.
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()
