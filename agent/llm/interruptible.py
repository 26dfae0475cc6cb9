"""Long waits that another process could begin again, so stopping this one cuts them short."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from contextvars import copy_context
from threading import Thread
from typing import Any

from django.db import close_old_connections

_interruption: Future[Any] = Future()


class Interrupted(BaseException):
    """The process is stopping. Like a cancellation, it is no fault of what it cuts short."""


def call[T](function: Callable[[], T], seconds: float) -> T:
    """Raises `TimeoutError` after `seconds`, and leaves `function` to end by itself."""
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(function())
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=copy_context().run, args=[work], daemon=True).start()
    return _result(outcome, seconds)


def sleep(seconds: float) -> None:
    with suppress(TimeoutError):
        _result(Future[None](), seconds)


def interrupt() -> None:
    """End every wait, and any that begins from now on."""
    _interruption.set_result(None)


def _result[T](outcome: Future[T], seconds: float) -> T:
    close_old_connections()
    wait([outcome, _interruption], seconds, FIRST_COMPLETED)
    if _interruption.done() and not outcome.done():
        raise Interrupted
    return outcome.result(0)
