"""Ending a run that cannot go on, so that every call has its true result."""

import logging
from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from agent import call_results, registry, spans, telemetry
from agent.errors import ModelFailed, RunTimedOut, Unreachable
from agent.leases import Lease
from agent.models import Run, State, Status, ToolCall
from agent.signals import run_changed
from agent.workspace import Workspace
from approvals import allowances
from approvals.models import Approval, Closed, Use

logger = logging.getLogger(__name__)

LOST_LEASES = 3
# How long a run waits for a worker that has its agent, as during a rolling deployment.
WAIT_FOR_AGENT = timedelta(minutes=10)


class KeptCrashing(Exception):
    def __init__(self) -> None:
        super().__init__(
            f"the run lost its worker, or a query failed, {LOST_LEASES} times in a row"
        )


class TooManySteps(Exception):
    def __init__(self, steps: int) -> None:
        super().__init__(f"the model did not finish in {steps} steps")


FORESEEN = (RunTimedOut, KeptCrashing, ModelFailed, Unreachable, TooManySteps)


def give_up(work: Workspace, error: Exception) -> str:
    """Close the open calls. Returns the run's error, or nothing if it has bought something."""
    cause = cause_of(error)
    _close_open_calls(work)
    if any(approval.use == Use.DONE for approval in work.approvals.values()):
        logger.warning("Run %s made its purchase, and then: %s", work.run.pk, cause)
        return ""
    spans.mark_failed(work.span, spans.error_type(error))
    logger.error("Run %s failed: %s", work.run.pk, cause, exc_info=not isinstance(error, FORESEEN))
    return cause


def cause_of(error: Exception) -> str:
    is_foreseen = isinstance(error, FORESEEN)
    return str(error) if is_foreseen else f"the run met an unexpected {type(error).__qualname__}"


def _close_open_calls(work: Workspace) -> None:
    work.load_approvals()
    for call in work.transcript.open_calls:
        if not (approval := work.approvals.get(call.pk)):
            work.transcript.answer(call, Status.ERROR, "The run failed before this was tried.")
            continue
        with work.commit(is_giving_up=True):
            if approval.use == Use.STARTED and not work.spec.uses_allowances:
                call_results.record(work, call, allowances.lose(approval.pk))
            else:
                call_results.record(work, call, _fail(approval))


def _fail(approval: Approval) -> Approval:
    return allowances.fail(approval.pk, Closed.RUN_FAILED.label, Closed.RUN_FAILED)


def is_for_another_worker(run_id: UUID) -> bool:
    """Ours may be an older AGENTS_FILE. The run stays due, and the sweeper offers it again."""
    waiting = Run.objects.filter(pk=run_id, due_at__gt=timezone.now() - WAIT_FOR_AGENT)
    return waiting.exclude(conversation__agent__in=registry.names()).exists()


def end_without_agent(lease: Lease) -> None:
    """The agent was taken out of the configuration while its run waited, so no pass can start."""
    end(lease, f"the agent {lease.run.conversation.agent} is no longer configured")
    telemetry.count_if_ended(lease.run)


def end(lease: Lease, cause: str) -> None:
    """End a run from its rows alone, with no reply."""
    run = lease.run
    with transaction.atomic():
        asked = Approval.objects.filter(run_id=run.pk)
        for approval in asked:
            allowances.lose(approval.pk)  # Only one that was started, which `fail` then spares.
            _fail(approval)
        unanswered = ToolCall.objects.filter(message__run=run, status=Status.OPEN)
        unanswered.update(status=Status.ERROR, result=Closed.RUN_FAILED.label)
        has_bought = asked.filter(use=Use.DONE).exists()
        run.state, run.error = (State.COMPLETED, "") if has_bought else (State.FAILED, cause)
        run.finished_at = timezone.now()
        lease.renew(due_at=None)
        lease.release(state=run.state, error=run.error, finished_at=run.finished_at)
        run_changed.send(Run, run=run)
    with telemetry.in_trace_of(run):
        logger.error("Run %s failed while it waited: %s", run.pk, cause)
