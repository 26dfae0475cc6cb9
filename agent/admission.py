"""Turning new runs away while the backlog is long, or a client sends too fast."""

import threading
import time
from dataclasses import dataclass, field
from functools import cache

from django.conf import settings
from django.db.models import Q

from agent import leases
from agent.models import Run
from approvals.errors import TooMany

RECOUNT_SECONDS = 1
RETRY_SECONDS = 10

_lock = threading.Lock()


def admit(client_id: int | None) -> None:
    """Raises `TooMany`. The chat page has no client, and limits each traveller itself."""
    backlog = _backlog(settings.MAX_QUEUED_RUNS)
    if backlog.is_full():
        words = "Too many requests are waiting, so this one was not taken. Try again shortly."
        raise TooMany(words, RETRY_SECONDS)
    with _lock:
        if client_id:
            _bucket(client_id, settings.RUNS_PER_MINUTE).take()
        backlog.added += 1


def forget() -> None:
    _backlog.cache_clear()
    _bucket.cache_clear()


@dataclass
class _Backlog:
    """Counted once a second, and in between only when what was added might have filled it."""

    limit: int
    counted: int = 0
    added: int = 0
    recount_at: float = 0

    def is_full(self) -> bool:
        might_have_filled = self.added and self.counted + self.added >= self.limit
        if might_have_filled or time.monotonic() >= self.recount_at:
            self.added, self.recount_at = 0, time.monotonic() + RECOUNT_SECONDS
            due = Run.objects.filter(due_at__isnull=False, lease=None)
            queued = due.filter(Q(passes=0) | Q(waits_for_model=True))[: self.limit].count()
            self.counted = queued + leases.count_unstarted_first_passes()
        return self.counted >= self.limit


@dataclass
class _Bucket:
    """Holds a minute's runs, and refills evenly."""

    size: int
    used: float = 0
    at: float = field(default_factory=time.monotonic)

    def take(self) -> None:
        now, per_second = time.monotonic(), self.size / 60
        self.used, self.at = max(self.used - (now - self.at) * per_second, 0), now
        if (excess := self.used + 1 - self.size) > 0:
            words = f"One client may start {self.size} runs a minute, and this one was not taken."
            raise TooMany(words, excess / per_second)
        self.used += 1


@cache
def _backlog(limit: int) -> _Backlog:
    return _Backlog(limit)


@cache
def _bucket(client_id: int, size: int) -> _Bucket:
    return _Bucket(size)
