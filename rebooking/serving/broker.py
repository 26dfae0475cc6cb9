"""With Redis, passes and deliveries are Celery tasks. Each lane is a queue."""

import logging
import math
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlencode, urlsplit
from uuid import UUID

from celery import Celery

from approvals.background.dispatch import Job, Lane

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 2


def celery_app(redis_url: str) -> Celery:
    # Celery lets these override its settings, and they were set for some other program.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    app = Celery("rebooking", broker=_checking_certificates(redis_url), fixups=[])
    app.conf.update(
        task_ignore_result=True,
        task_publish_retry=False,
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


def task_name(job: Job) -> str:
    return f"rebooking.{job.__name__}"


class Broker:
    """Sends from a thread of its own, so that no request or pass ever waits for Redis."""

    def __init__(self, redis_url: str) -> None:
        self._app = celery_app(redis_url)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="broker")
        self._producer = self._app.amqp.Producer(self._app.connection_for_write())
        self._failed_at = -math.inf

    def send(self, job: Job, row_id: UUID, lane: Lane) -> None:
        self._later(lambda: self._send(job, row_id, lane))

    def send_missing(self, job: Job, due: Sequence[UUID], lane: Lane) -> None:
        """Send only as many as the queue is short of. Those longest overdue are the lost ones."""

        def top_up() -> None:
            queue = self._app.amqp.queues[lane](self._producer.channel)
            queued = queue.queue_declare().message_count
            for row_id in due[: max(len(due) - queued, 0)]:
                self._send(job, row_id, lane)

        self._later(top_up)

    def _send(self, job: Job, row_id: UUID, lane: Lane) -> None:
        self._app.send_task(
            task_name(job), [str(row_id)], queue=lane, producer=self._producer, ignore_result=True
        )

    def _later(self, step: Callable[[], None]) -> None:
        self._thread.submit(self._try, step, time.monotonic())

    def _try(self, step: Callable[[], None], queued_at: float) -> None:
        if queued_at < self._failed_at:
            return  # It was queued behind a failure, and would only wait for the same one.
        try:
            step()
        except Exception as error:
            if queued_at > self._failed_at + 10:  # Once for an outage, and not for each hint.
                logger.warning("Redis is not answering, so work waits: %s", type(error).__name__)
            self._failed_at = time.monotonic()
            self._producer.connection.collect()
            self._producer = self._app.amqp.Producer(self._app.connection_for_write())


def _checking_certificates(redis_url: str) -> str:
    """Unlike redis-py, Celery checks no certificate unless the address tells it to."""
    url = urlsplit(redis_url)
    if url.scheme != "rediss":
        return redis_url
    query = {"ssl_cert_reqs": "required", "ssl_check_hostname": "true"} | dict(parse_qsl(url.query))
    return url._replace(query=urlencode(query)).geturl()
