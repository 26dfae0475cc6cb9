"""A pass: take a due run as far as it can go, on one thread, in any process."""

import logging
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from agent import leases, loop, spec, telemetry, tool_calls
from agent.leases import Lease, LeaseLost, RunTimedOut
from agent.llm.providers import ModelFailed
from agent.mcp.connections import Unreachable
from agent.models import Run, State, Status, ToolCall
from agent.signals import run_changed
from agent.work import Work
from approvals import allowances
from approvals.background import outages
from approvals.background.dispatch import Lane
from approvals.models import Approval, Use

logger = logging.getLogger(__name__)

LOST_LEASES = 3
# How long a run waits for a worker that has its agent, as during a rolling deployment.
WAIT_FOR_AGENT = timedelta(minutes=10)


class KeptCrashing(Exception):
    def __init__(self) -> None:
        super().__init__(
            f"the run lost its worker, or a query failed, {LOST_LEASES} times in a row"
        )


FORESEEN = (RunTimedOut, KeptCrashing, ModelFailed, Unreachable, loop.TooManySteps)


def run(run_id: UUID, lane: Lane) -> None:
    try:
        if settings.REDIS_URL and _is_for_another_worker(run_id):
            return
        with leases.claim(run_id) as lease:
            if lease is None:
                return
            if lease.run.conversation.agent not in spec.names():
                _end_without_agent(lease)
                return
            with telemetry.run_pass(lease.run) as span:
                _work_on(Work(lease, span, lane))
    except LeaseLost:
        logger.warning("Run %s was taken over by another pass", run_id)
    except outages.ERRORS as error:
        cause = type(error.__cause__ or error).__name__
        logger.warning("Run %s is waiting for the database: %s", run_id, cause)


def _is_for_another_worker(run_id: UUID) -> bool:
    """Ours may be an older AGENTS_FILE. The run stays due, and the sweeper offers it again."""
    waiting = Run.objects.filter(pk=run_id, due_at__gt=timezone.now() - WAIT_FOR_AGENT)
    return waiting.exclude(conversation__agent__in=spec.names()).exists()


def _end_without_agent(lease: Lease) -> None:
    """The agent was taken out of the configuration while its run waited, so no pass can start."""
    run = lease.run
    cause = f"the agent {run.conversation.agent} is no longer configured"
    with transaction.atomic():
        asked = Approval.objects.filter(run_id=run.pk)
        for approval in asked:
            allowances.lose(approval.pk)  # Only one that was started, which `fail` then spares.
            allowances.fail(approval.pk, "The run failed.")
        unanswered = ToolCall.objects.filter(message__run=run, status=Status.OPEN)
        unanswered.update(status=Status.ERROR, result="The run failed.")
        has_bought = asked.filter(use=Use.DONE).exists()
        run.state, run.error = (State.COMPLETED, "") if has_bought else (State.FAILED, cause)
        run.finished_at = timezone.now()
        lease.renew(due_at=None)
        lease.release(state=run.state, error=run.error, finished_at=run.finished_at)
        run_changed.send(Run, run=run)
    telemetry.count_if_ended(run)
    with telemetry.in_trace_of(run):
        logger.error("Run %s failed while it waited: %s", run.pk, cause)


def _work_on(work: Work) -> None:
    try:
        if work.run.lost_leases >= LOST_LEASES:
            raise KeptCrashing
        loop.take_turns(work)
    except (LeaseLost, *outages.ERRORS):
        raise
    except Exception as error:
        _give_up(work, error)


def _give_up(work: Work, error: Exception) -> None:
    is_foreseen = isinstance(error, FORESEEN)
    cause = str(error) if is_foreseen else f"the run met an unexpected {type(error).__qualname__}"
    tool_calls.abandon(work)
    if any(approval.use == Use.DONE for approval in work.approvals.values()):
        logger.warning("Run %s made its purchase, and then: %s", work.run.pk, cause)
        work.finish(cut_short=not loop.is_served(work))
    else:
        telemetry.mark_failed(work.span, telemetry.error_type(error))
        logger.error("Run %s failed: %s", work.run.pk, cause, exc_info=not is_foreseen)
        work.finish(error=cause)
