"""Long work shares its process with the pages, which need Python's lock after each statement."""

import time

TURN_SECONDS = 0.0005


class Pace:
    """Left alone, a busy thread keeps the lock for 5 ms each time, and a page needs it often."""

    def __init__(self) -> None:
        self._until = 0.0

    def give_way(self) -> None:
        if time.perf_counter() > self._until:
            time.sleep(0)
            self._until = time.perf_counter() + TURN_SECONDS
