"""One process that serves pages and, without Redis, also runs passes and sweeps."""

import socket
from collections.abc import Callable
from contextlib import ExitStack
from threading import Event

import anyio
import uvicorn
from anyio.from_thread import BlockingPortal
from django.conf import settings
from django.urls import get_resolver

from agent.gateway import threads
from approvals.background import portal
from rebooking.serving import open_files, processes
from rebooking.telemetry import gauges


def serve(listener: socket.socket, on_ready: Callable[[], None]) -> None:
    # uvicorn raises the signal again once it has stopped, which would cut our own shutdown short.
    stop = processes.stop_signal()
    anyio.run(_serve, listener, on_ready, stop, backend_options={"use_uvloop": True})


async def _serve(listener: socket.socket, on_ready: Callable[[], None], stop: Event) -> None:
    config = uvicorn.Config(
        "rebooking.asgi:application",
        lifespan="off",
        log_config=None,
        proxy_headers=bool(settings.TRUSTED_PROXIES),
        forwarded_allow_ips=settings.TRUSTED_PROXIES,
        server_header=False,
        timeout_graceful_shutdown=10,
        ws_per_message_deflate=False,  # Its tables would take most of a socket's memory.
        ws_max_size=4096,  # Pages only listen.
    )
    server = uvicorn.Server(config)
    threads.is_stopping = lambda: server.should_exit
    room = open_files.raise_limit()
    started = ExitStack()
    async with BlockingPortal() as loop:
        portal.attach(loop)
        try:
            await anyio.to_thread.run_sync(_start, started)
            connections = server.server_state.connections
            config.app = open_files.WithinLimit(config.load_app(), connections, room)
            config.load()
            processes.settle_memory()
            on_ready()
            if not stop.is_set():
                await server.serve([listener])
        finally:
            await anyio.to_thread.run_sync(started.close)


def _start(started: ExitStack) -> None:
    started.callback(portal.resources.close)
    started.callback(threads.finish)
    get_resolver().check()  # Loads every view now, and not for the first visitor.
    gauges.start()
    if not settings.REDIS_URL:
        started.enter_context(processes.working())
        started.enter_context(processes.sweeping())
