"""A POST on the caller's own thread, which ends on time whatever the server does.

httpx's timeout is for each read, so a server that drips bytes could keep a thread for ever. One
watchdog thread therefore shuts the socket of a call that is overdue, or when the process stops.
"""

import atexit
import socket
import time
from contextlib import suppress
from functools import cache
from threading import Lock, Thread
from typing import Any

import httpx

from agent.errors import Interrupted
from agent.llm.interruptible import interrupted

CONNECT_SECONDS = 10
ANSWER_BYTES = 4 * 2**20
WATCH_SECONDS = 0.5
# Lets httpx's own timeout come first where it can, as that gives the clearer error.
GRACE_SECONDS = 1

_lock = Lock()
_deadlines: dict["Connection", float] = {}
_idle: dict[httpx.URL, list["Connection"]] = {}
_ssl_context = cache(httpx.create_ssl_context)


class Connection:
    """A client that makes one call at a time, so the socket that it opened last is that call's."""

    def __init__(self) -> None:
        self.client = httpx.Client(verify=_ssl_context())
        self._socket: socket.socket | None = None
        atexit.register(self.client.close)

    def note_socket(self, event: str, details: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = details["return_value"].get_extra_info("socket")

    def cut(self) -> None:
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)


def post(
    url: httpx.URL, body: object, headers: dict[str, str], seconds: float
) -> tuple[httpx.Response, bytearray]:
    """Raises `TimeoutError` after `seconds`, `Interrupted`, or one of httpx's errors."""
    deadline, content = time.monotonic() + seconds, bytearray()
    _check(deadline)
    with _lock:
        _start_watchdog()
        idle = _idle.setdefault(url, [])
        connection = idle.pop() if idle else Connection()
        _deadlines[connection] = deadline
    try:
        with connection.client.stream(
            "POST",
            url,
            json=body,
            headers=headers,
            timeout=httpx.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS)),
            extensions={"trace": connection.note_socket},
        ) as response:
            for chunk in response.iter_bytes():
                content += chunk
                _check(deadline)
                if len(content) > ANSWER_BYTES:
                    raise ValueError("The answer has no end.")
    except httpx.HTTPError:
        _check(deadline)
        raise
    finally:
        with _lock:
            del _deadlines[connection]
            idle.append(connection)
    _check(deadline)  # Without a Content-Length, an answer that was cut looks complete.
    return response, content


def _check(deadline: float) -> None:
    if interrupted.is_set():
        raise Interrupted
    if time.monotonic() >= deadline:
        raise TimeoutError


@cache
def _start_watchdog() -> None:
    Thread(target=_watch, name="model-timer", daemon=True).start()


def _watch() -> None:
    while True:
        time.sleep(WATCH_SECONDS)
        with _lock:
            for connection, deadline in _deadlines.items():
                if interrupted.is_set() or time.monotonic() > deadline + GRACE_SECONDS:
                    connection.cut()
