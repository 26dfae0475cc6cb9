"""A cap on this process's model calls in flight."""

from contextlib import ExitStack
from functools import cache
from threading import Semaphore

from agent.llm import config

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


@cache
def _semaphore(name: str, size: int) -> Semaphore:
    return Semaphore(size)
