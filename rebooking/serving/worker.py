"""The Celery worker. It has threads enough for every lane, and keeps each lane to its share."""

import logging
from collections.abc import Callable, Sequence
from typing import Any
from uuid import UUID

from celery import bootsteps, signals
from celery.worker import state
from celery.worker.consumer import Consumer
from django.conf import settings

from approvals.background import dispatch
from approvals.background.dispatch import Job, Lane
from rebooking.serving import broker

logger = logging.getLogger(__name__)

LOOK_SECONDS = 0.1


class PromptConsumer(Consumer):  # type: ignore[misc]
    def ensure_connected(self, conn: Any) -> Any:
        """Celery has no setting for its pause between tries, which grows to 30 s."""

        def warn(error: Exception, _: float) -> None:
            logger.warning("Redis is not answering, so work waits: %s", type(error).__name__)

        return conn.ensure_connection(
            warn, interval_start=1, interval_max=2, callback=state.maybe_shutdown
        )


class LaneLimits(bootsteps.StartStopStep):  # type: ignore[misc]
    """Stops reading a lane's queue while that lane is full.

    The model's backlog then stays in Redis for other workers, and takes no purchase's thread.
    """

    requires = ("celery.worker.consumer.tasks:Tasks",)

    def __init__(self, consumer: Any, **options: Any) -> None:
        super().__init__(consumer, **options)
        self.consumer = consumer
        self.taken: dict[Lane, set[str]] = {lane: set() for lane in dispatch.THREADS}
        self.timer: Any = None
        signals.task_received.connect(self.on_received)
        signals.task_postrun.connect(self.on_finished)

    def start(self, consumer: Any) -> None:
        self.timer = consumer.timer.call_repeatedly(LOOK_SECONDS, self.read_lanes_with_room)

    def stop(self, consumer: Any) -> None:
        if self.timer:
            self.timer.cancel()

    def on_received(self, request: Any, **_: object) -> None:
        lane = request.delivery_info["routing_key"]
        self.taken[lane].add(request.id)
        if len(self.taken[lane]) >= dispatch.THREADS[lane]:
            self.consumer.cancel_task_queue(lane)

    def on_finished(self, task_id: str, **_: object) -> None:
        for tasks in self.taken.values():
            tasks.discard(task_id)

    def read_lanes_with_room(self) -> None:
        for lane, threads in dispatch.THREADS.items():
            if len(self.taken[lane]) < threads:
                self.consumer.add_task_queue(lane)


def work(jobs: Sequence[Job], on_ready: Callable[[], object], on_stop: Callable[[], object]) -> int:
    """Run tasks until SIGTERM or Ctrl-C, and return Celery's exit status."""
    app: Any = broker.celery_app(settings.REDIS_URL)
    app.conf.update(
        worker_enable_remote_control=False,
        worker_prefetch_multiplier=0,  # `LaneLimits` says how many tasks to take.
        # It affects no task of ours, but Celery warns when it is off.
        worker_cancel_long_running_tasks_on_connection_loss=True,
        worker_consumer=PromptConsumer,
    )
    app.conf.broker_transport_options["polling_interval"] = LOOK_SECONDS
    app.steps["consumer"].add(LaneLimits)
    for job in jobs:
        _register(app, job)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # Keeps Django's logging.
    signals.worker_ready.connect(lambda **_: on_ready(), weak=False)
    signals.worker_shutting_down.connect(lambda **_: on_stop(), weak=False)
    worker = app.Worker(
        queues=list(dispatch.THREADS),
        pool_cls="threads",
        concurrency=sum(dispatch.THREADS.values()),
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    worker.start()
    return int(worker.exitcode or 0)


def _register(app: Any, job: Job) -> None:
    def task(row_id: str) -> None:
        dispatch.run(lambda: job(UUID(row_id)))

    app.task(task, name=broker.task_name(job))
