"""Everything that time alone sets off. Any number of sweepers may run."""

import logging
from collections.abc import Callable, Iterable
from threading import Event
from uuid import UUID

from agent import leases, runs
from approvals import expiry
from approvals.audit import chain
from approvals.background import outages
from approvals.notifications import escalation, sending
from rebooking.telemetry import gauges

logger = logging.getLogger(__name__)

SECONDS = 1.0


def sweep(stop: Event | None = None) -> None:
    stop = stop or Event()
    _each(leases.lapsed(), runs.recover, stop)
    _each(expiry.overdue(), expiry.expire, stop)
    _each(expiry.abandoned(), expiry.lapse, stop)
    runs.submit_due()
    _each(escalation.unanswered(), escalation.escalate, stop)
    sending.submit_due()
    while not stop.is_set() and chain.seal_next():
        pass
    gauges.note_sweep()


def _each(ids: Iterable[UUID], step: Callable[[UUID], object], stop: Event) -> None:
    for row_id in ids:
        if stop.is_set():
            return
        try:
            step(row_id)
        except outages.ERRORS:
            raise
        except Exception:  # One bad row must not hold up the rest.
            logger.exception("Could not %s %s", step.__name__, row_id)
