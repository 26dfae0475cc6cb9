"""Long polls. Whatever process changes the row, and however many wait, it costs one query."""

import threading
import time
from collections import defaultdict
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from itertools import batched, chain
from uuid import UUID

from django.db import Error, close_old_connections, connection
from django.db.models import Model, QuerySet

from approvals import statements

LONGEST_SECONDS = 60
POLL_SECONDS = 0.025


class Watch[Row: Model]:
    def __init__(self, ready: QuerySet[Row]) -> None:
        self._ready = statements.query(lambda ids: ready.filter(pk__in=ids))
        self._waiters: dict[UUID, list[Future[Row]]] = defaultdict(list)
        self._lock = threading.Lock()
        self._is_polling = False

    def wait(self, row_id: UUID, seconds: float) -> Row | None:
        """The row once it is among the `ready`, or None. No connection is held meanwhile."""
        if seconds <= 0:
            return None
        connection.close()
        waiter: Future[Row] = Future()
        with self._lock:
            self._waiters[row_id].append(waiter)
            if not self._is_polling:
                self._is_polling = True
                threading.Thread(target=self._poll, name="watch", daemon=True).start()
        with suppress(TimeoutError):
            return waiter.result(min(seconds, LONGEST_SECONDS))
        waiter.cancel()
        return None

    def _poll(self) -> None:
        while waiting := self._next_round():
            try:
                for row in chain.from_iterable(map(self._ready, map(list, batched(waiting, 50)))):
                    for waiter in waiting[row.pk]:
                        with suppress(InvalidStateError):
                            waiter.set_result(row)
            except Error:
                pass  # The waiters time out, and then meet the outage themselves.
            finally:
                close_old_connections()

    def _next_round(self) -> dict[UUID, list[Future[Row]]]:
        """Those waiting now. A later arrival must not be given a row read before its own write."""
        time.sleep(POLL_SECONDS)
        with self._lock:
            for row_id, waiters in list(self._waiters.items()):
                waiters[:] = [waiter for waiter in waiters if not waiter.done()]
                if not waiters:
                    del self._waiters[row_id]
            self._is_polling = bool(self._waiters)
            return {row_id: list(waiters) for row_id, waiters in self._waiters.items()}
