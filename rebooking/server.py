"""One process that serves pages and, on the same event loop, runs passes and sweeps."""

import signal
import socket
from collections.abc import Callable
from functools import partial
from threading import Event, Thread

import anyio
import uvicorn
from anyio.from_thread import BlockingPortal
from django.conf import settings
from django.urls import get_resolver

from agent import dispatch, portal, runs, spec, toolbox
from rebooking import loops, sweeper
from rebooking.live.hints import AuditWatch
from rebooking.telemetry import gauges

POLL_SECONDS = 0.5


def serve(listener: socket.socket, on_ready: Callable[[], None]) -> None:
    # uvicorn raises the signal again once it has stopped, which would cut our own shutdown short.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    anyio.run(_serve, listener, on_ready, backend_options={"use_uvloop": True})


async def _serve(listener: socket.socket, on_ready: Callable[[], None]) -> None:
    config = uvicorn.Config(
        "rebooking.asgi:application",
        lifespan="off",
        log_config=None,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=10,
    )
    background = Background()
    async with BlockingPortal() as loop:
        portal.attach(loop)
        await anyio.to_thread.run_sync(background.start)
        try:
            on_ready()
            await uvicorn.Server(config).serve([listener])
        finally:
            await anyio.to_thread.run_sync(background.stop)


class Background:
    def __init__(self) -> None:
        self._stop = Event()
        steps: list[tuple[Callable[[], object], float]] = [
            (runs.submit_due, POLL_SECONDS),
            (AuditWatch().look, POLL_SECONDS),
            (partial(sweeper.sweep, self._stop), sweeper.SECONDS),
        ]
        self._threads = [Thread(target=loops.repeat, args=(*step, self._stop)) for step in steps]

    def start(self) -> None:
        get_resolver().check()  # Loads every view now, and not for the first visitor.
        for name in settings.AGENTS:
            toolbox.of(spec.get(name))
        dispatch.start()
        gauges.start()
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()
        dispatch.stop()
        portal.resources.close()
