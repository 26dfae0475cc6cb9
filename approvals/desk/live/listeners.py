"""This process's open sockets, by group. A hint costs only the sockets that hear it.

Hints come from this process, from others through the channel layer, and from the audit log.
Everything here runs on the server's event loop, and only while a socket is open.
"""

import asyncio
import logging
from collections.abc import Callable
from contextvars import Context
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

from channels.db import database_sync_to_async
from django.db import Error
from django.db.models import QuerySet

from approvals import audit, statements
from approvals.desk.live import hints, layer
from approvals.models import AuditEntry

logger = logging.getLogger(__name__)

LOOK_SECONDS = 0.5
# More new entries than this count as one change to everything.
MANY_ENTRIES = 1000
# After a change to everything, such as an import, this many subjects are told at each look.
SUBJECTS_PER_LOOK = 15

Listener = Callable[[], None]


@dataclass
class Group:
    listeners: set[Listener] = field(default_factory=set)
    hinted_at: float = 0
    """The time of the latest change that a hint has brought."""


_groups: dict[str, Group] = {}
_tasks: list[asyncio.Task[None]] = []


def add(name: str, listener: Listener, seen: int) -> None:
    """`seen` is the audit log's `latest_entry()` from before the socket was accepted."""
    if not _groups:
        loop = asyncio.get_running_loop()
        hints.receivers.append(lambda changes: loop.call_soon_threadsafe(_hear, changes))
        # They outlive this socket, so they must not share its trace or its database thread.
        for work in (layer.listen(_hear), AuditWatch(seen).run()):
            _tasks.append(loop.create_task(work, context=Context()))
    _groups.setdefault(name, Group()).listeners.add(listener)


def remove(name: str, listener: Listener) -> None:
    _groups[name].listeners.remove(listener)
    if not _groups[name].listeners:
        del _groups[name]
    if not _groups:
        hints.receivers.clear()
        while _tasks:
            _tasks.pop().cancel()


def _hear(changes: dict[str, float]) -> None:
    for name, at in changes.items():
        if group := _groups.get(name):
            group.hinted_at = max(group.hinted_at, at)
            _tell(name)


def _tell(name: str) -> None:
    for listener in _groups[name].listeners if name in _groups else ():
        listener()


class AuditWatch:
    """Notices changes that sent no hint here, such as an import, by their audit entries."""

    def __init__(self, seen: int) -> None:
        self._seen = seen
        self._untold: dict[str, None] = {}

    async def run(self) -> None:
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            try:
                self._pass_on(await self._new_entries())
            except Error as error:  # The pages meet the outage themselves, and say so.
                logger.debug("The audit log could not be read: %s", type(error).__name__)

    @database_sync_to_async
    def _new_entries(self) -> list[tuple[int, datetime, str]]:
        return _entries_after(self._seen)

    def _pass_on(self, entries: list[tuple[int, datetime, str]]) -> None:
        self._seen = entries[0][0] if entries else self._seen
        due = set()
        for _, at, subject in entries:
            for name in (hints.DESK, hints.QUEUE, hints.group_of(subject)):
                if name in _groups and _groups[name].hinted_at < at.timestamp():
                    due.add(name)
        if len(entries) == MANY_ENTRIES or not all(subject for *_, subject in entries):
            due |= {hints.DESK, hints.QUEUE}
            self._untold |= dict.fromkeys(_groups)
        for name in due.union(islice(self._untold, SUBJECTS_PER_LOOK)):
            self._untold.pop(name, None)
            _tell(name)


def latest_entry() -> int:
    return max((pk for (pk,) in _latest_entry()), default=0)


@statements.query
def _latest_entry() -> QuerySet[AuditEntry, tuple[int]]:
    return AuditEntry.objects.order_by("-pk").values_list("pk")[:1]


@statements.query
def _entries_after(seen: int) -> QuerySet[AuditEntry, tuple[int, datetime, str]]:
    """Newest first."""
    new = AuditEntry.objects.filter(pk__gt=seen).order_by("-pk")
    return new.values_list("pk", "at", audit.current_subject())[:MANY_ENTRIES]
