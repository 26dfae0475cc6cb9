"""Stopping the process ends its waits for a model, as another process can begin them again."""

from threading import Event

from django.db import close_old_connections

from agent.errors import Interrupted

interrupted = Event()


def interrupt() -> None:
    """End every wait, and any that begins from now on."""
    interrupted.set()


def sleep(seconds: float) -> None:
    close_old_connections()
    if interrupted.wait(seconds):
        raise Interrupted
