"""Long polls: answers that wait for a row to be ready.

A commit in this process wakes its waiters at once, and one shared poll notices other processes'
commits. Behind the `LongPolls` middleware a wait holds no thread. Without it, the view's thread
waits. Neither holds a database connection.
"""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import partial
from itertools import batched
from typing import Any
from uuid import UUID

from channels.db import database_sync_to_async
from django.db import Error, close_old_connections, connection, transaction
from django.db.models import Model, QuerySet
from ninja.responses import Response
from pydantic import BaseModel

from approvals import statements

LONGEST_SECONDS = 60
POLL_SECONDS = 0.025
# The more rows are awaited, the longer the pause between polls: a quarter of a second for 1,000.
POLL_SECONDS_PER_ROW = 0.0002

type Body = BaseModel | dict[str, Any]

_put_off: ContextVar[list[Callable[[], Awaitable[Body]]]] = ContextVar("put_off")
"""Where a view leaves its wait for `LongPolls`."""


class Watch[Row: Model]:
    def __init__(self, ready: QuerySet[Row]) -> None:
        self._ready = statements.query(lambda ids: ready.filter(pk__in=ids))
        self._waiters: dict[UUID, set[Future[None]]] = {}
        self._lock = threading.Lock()
        self._is_polling = False

    def wake(self, row_id: UUID) -> None:
        """Call it in a transaction that may make the row ready. A needless call does no harm."""
        transaction.on_commit(partial(self._wake, row_id))

    def answer[B: Body](self, row_id: UUID, seconds: float, body: Callable[[Row | None], B]) -> B:
        """For a view: `body(row)` once the row is ready, or `body(None)` when the time is up.

        `body` must only read. `LongPolls` also asks it for `body(None)` before the wait, and sends
        that if the database fails meanwhile.
        """
        if seconds <= 0 or (put_off := _put_off.get(None)) is None:
            return body(self.wait(row_id, seconds))
        trace, woken = copy_context(), self._enlist(row_id)
        put_off.append(lambda: self.until(row_id, seconds, lambda row: trace.run(body, row), woken))
        return body(None)

    def wait(self, row_id: UUID, seconds: float) -> Row | None:
        """Block until the row is ready, and return it. None when the time is up."""
        deadline = time.monotonic() + min(seconds, LONGEST_SECONDS)
        while (left := deadline - time.monotonic()) > 0:
            connection.close()
            woken = self._enlist(row_id)
            with suppress(TimeoutError):
                woken.result(left)
            woken.cancel()
            for row in self._ready([row_id]):
                return row
        return None

    async def until[T](
        self,
        row_id: UUID,
        seconds: float,
        then: Callable[[Row | None], T],
        woken: Future[None] | None = None,
    ) -> T:
        """`wait` for async code. It returns `then(row)`, which runs on a thread and may query."""
        deadline = time.monotonic() + min(seconds, LONGEST_SECONDS)

        def look() -> list[T]:
            row = next(iter(self._ready([row_id])), None)
            return [then(row)] if row or time.monotonic() >= deadline else []

        while True:
            with suppress(TimeoutError):
                waiter = asyncio.wrap_future(woken or self._enlist(row_id))
                await asyncio.wait_for(waiter, deadline - time.monotonic())
            for result in await database_sync_to_async(look, thread_sensitive=False)():
                return result
            woken = None

    def _enlist(self, row_id: UUID) -> Future[None]:
        woken: Future[None] = Future()
        with self._lock:
            self._waiters.setdefault(row_id, set()).add(woken)
            if not self._is_polling:
                self._is_polling = True
                threading.Thread(target=self._poll, name="long-polls", daemon=True).start()
        return woken

    def _wake(self, row_id: UUID) -> None:
        with self._lock:
            waiters = self._waiters.pop(row_id, ())
        for woken in waiters:
            if woken.set_running_or_notify_cancel():
                woken.set_result(None)

    def _poll(self) -> None:
        while awaited := self._awaited_after_a_pause():
            with suppress(Error):  # The waiters time out, and then meet the outage themselves.
                for ids in batched(awaited, 50):
                    for row in self._ready(list(ids)):
                        self._wake(row.pk)
            close_old_connections()

    def _awaited_after_a_pause(self) -> list[UUID]:
        time.sleep(POLL_SECONDS + len(self._waiters) * POLL_SECONDS_PER_ROW)
        with self._lock:
            self._waiters = {
                row_id: left
                for row_id, waiters in self._waiters.items()
                if (left := {woken for woken in waiters if not woken.done()})
            }
            self._is_polling = bool(self._waiters)
            return list(self._waiters)


class LongPolls:
    """ASGI middleware. It keeps back the answer of a view that waits, and sends the later body."""

    def __init__(self, app: Callable[..., Awaitable[None]]) -> None:
        self.app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        waits: list[Callable[[], Awaitable[Body]]] = []
        kept: list[dict[str, Any]] = []

        async def send_or_keep(message: dict[str, Any]) -> None:
            if waits:
                kept.append(message)
            else:
                await send(message)

        _put_off.set(waits)
        await self.app(scope, receive, send_or_keep)
        if kept and kept[0]["status"] < 300:
            # If the database fails or the server stops, the first answer stands.
            with suppress(Error, asyncio.CancelledError):
                kept = _with_body(kept[0], await waits[0]())
        for message in kept:
            await send(message)


def _with_body(start: dict[str, Any], body: Body) -> list[dict[str, Any]]:
    content = Response(
        body.model_dump(by_alias=True) if isinstance(body, BaseModel) else body
    ).content
    headers = [pair for pair in start["headers"] if pair[0].lower() != b"content-length"]
    return [
        {**start, "headers": [*headers, (b"content-length", b"%d" % len(content))]},
        {"type": "http.response.body", "body": content},
    ]
