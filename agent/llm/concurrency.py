"""A cap on this process's model calls in flight. A storm queues here, where no clock runs.

Only passes in the `new` lane wait. The `resume` lane carries approved purchases, so a pass there
that finds no slot moves its run to the other lane.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Semaphore

from django.conf import settings
from django.db import close_old_connections

from agent.llm import config
from agent.work import Work
from approvals.background import dispatch

# A shorter wait is not worth two commits and a notice.
QUIET_SECONDS = 1.0
# However many slots there are, slow answers leave this many `resume` threads free.
SPARE_THREADS = 2


class Slot(ExitStack):
    """`with Slot() as slot:` gives back at its end whatever `slot` took."""

    def take(self, seconds: float | None = 0) -> bool:
        """Waits up to `seconds` for a free slot, or with None for as long as it takes."""
        return self._acquire(_semaphore("model", config.limits().calls_at_once), seconds)

    def take_spare(self, threads: int) -> bool:
        """Without waiting, and only if that leaves some of the caller's `threads` free."""
        spare = _semaphore("threads", max(threads - SPARE_THREADS, 1))
        return self._acquire(spare, 0) and self.take()

    def _acquire(self, semaphore: Semaphore, seconds: float | None) -> bool:
        if is_taken := semaphore.acquire(timeout=seconds):
            self.callback(semaphore.release)
        return is_taken


@contextmanager
def take(work: Work) -> Iterator[bool]:
    """Holds a slot for the block, or gives False if this pass may not wait for one."""
    slots = _semaphore("model", settings.LLM_MAX_CALLS)
    with ExitStack() as held:
        if work.lane == "new":
            if not _try(slots, held):
                _wait(work, slots, held)
            has_slot = not dispatch.stopping.is_set()
        else:
            threads = _semaphore("resume", max(dispatch.THREADS["resume"] - SPARE_THREADS, 1))
            has_slot = _try(threads, held) and _try(slots, held)
        if has_slot and work.run.waits_for_model:
            work.leave_queue()
        yield has_slot


def _wait(work: Work, slots: Semaphore, held: ExitStack) -> None:
    with work.lease.idle():
        close_old_connections()
        if not _try(slots, held, QUIET_SECONDS):
            if not work.run.waits_for_model:
                work.join_queue()
                close_old_connections()
            _try(slots, held, None)


def _try(semaphore: Semaphore, held: ExitStack, seconds: float | None = 0) -> bool:
    if is_taken := semaphore.acquire(timeout=seconds):
        held.callback(semaphore.release)
    return is_taken


@cache
def _semaphore(name: str, size: int) -> Semaphore:
    return Semaphore(size)
