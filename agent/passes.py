"""A pass: take a due run as far as it can go, on one thread, in any process."""

import logging
from uuid import UUID

from django.db import InterfaceError, OperationalError

from agent import calls, leases, loop, telemetry
from agent.leases import LeaseLost, RunTimedOut
from agent.providers import ModelFailed
from agent.work import Work
from approvals.models import Use

logger = logging.getLogger(__name__)

LOST_LEASES = 3


class KeptCrashing(Exception):
    def __init__(self) -> None:
        super().__init__(f"the run lost its worker {LOST_LEASES} times in a row")


def run(run_id: UUID) -> None:
    with leases.claim(run_id) as lease:
        if lease is None:
            return
        try:
            with telemetry.run_pass(lease.run) as span:
                _work_on(Work(lease, span))
        except LeaseLost:
            logger.warning("Run %s was taken over by another pass", run_id)
        except (OperationalError, InterfaceError) as error:
            # The lease will lapse, and the sweeper will start another pass from the last commit.
            logger.warning("Run %s is waiting for the database: %s", run_id, type(error).__name__)


def _work_on(work: Work) -> None:
    try:
        if work.run.lost_leases >= LOST_LEASES:
            raise KeptCrashing
        loop.take_turns(work)
    except (LeaseLost, OperationalError, InterfaceError):
        raise
    except Exception as error:
        _give_up(work, error)


def _give_up(work: Work, error: Exception) -> None:
    is_foreseen = isinstance(error, RunTimedOut | KeptCrashing | ModelFailed | loop.TooManySteps)
    cause = str(error) if is_foreseen else f"the run met an unexpected {type(error).__qualname__}"
    calls.abandon(work)
    if any(approval.use == Use.DONE for approval in work.approvals.values()):
        logger.warning("Run %s made its purchase, and then: %s", work.run.pk, cause)
        work.finish()
    else:
        telemetry.mark_failed(work.span, telemetry.error_type(error))
        logger.error("Run %s failed: %s", work.run.pk, cause, exc_info=not is_foreseen)
        work.finish(error=cause)
