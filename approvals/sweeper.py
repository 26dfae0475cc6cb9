"""Everything that time alone sets off. Any number of sweepers may run."""

import logging
from collections.abc import Callable, Iterable
from threading import Event
from uuid import UUID

from django.dispatch import Signal

from approvals import expiry
from approvals.audit import chain
from approvals.background import outages
from approvals.notifications import escalation, sending

logger = logging.getLogger(__name__)

SECONDS = 1.0

stopping = Event()
"""Set this to cut a long sweep short."""
swept = Signal()
"""Sent when a sweep has done all of its steps."""

_steps: list[Callable[[], object]] = []


def register(step: Callable[[], object]) -> None:
    """Have every sweep call `step`. Call this from an app's `ready`."""
    _steps.append(step)


def for_each(
    find: Callable[[], Iterable[UUID]], handle: Callable[[UUID], object]
) -> Callable[[], None]:
    """A step that handles each row found. One that fails does not hold up the rest."""

    def step() -> None:
        for row_id in find():
            if stopping.is_set():
                return
            try:
                handle(row_id)
            except outages.ERRORS:
                raise
            except Exception:
                logger.exception("Could not %s %s", handle.__name__, row_id)

    return step


def sweep() -> None:
    for step in (
        for_each(expiry.overdue, expiry.expire),
        for_each(expiry.abandoned, expiry.lapse),
        *_steps,
        for_each(escalation.unanswered, escalation.escalate),
        sending.submit_due,
    ):
        step()
    while not stopping.is_set() and chain.seal_next():
        pass
    swept.send(None)
