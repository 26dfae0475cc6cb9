"""Using an allowance on someone else's tool, whose effects our database cannot see.

The intent is committed before the call is sent, so after a crash we know that it may have run.
"""

import logging

from agent import call_results, subjects, telemetry
from agent.errors import Unreachable
from agent.mcp.results import Result
from agent.models import ToolCall
from agent.workspace import Workspace
from approvals import allowances, policy
from approvals.errors import Invalid, Unavailable
from approvals.models import Approval, Closed, Use

logger = logging.getLogger(__name__)

# For a tool that is declared idempotent.
ATTEMPTS = 3


def use(work: Workspace, call: ToolCall, approval: Approval) -> None:
    """`approval` is unused, or was started by a pass that died."""
    is_idempotent = policy.of(work.spec.name).tool(call.tool).idempotent
    if approval.is_usable:
        with telemetry.under(work.span):
            _commit_intent(work, call, approval)
        if work.approvals[call.pk].use == Use.STARTED:
            _send(work, call, approval, ATTEMPTS if is_idempotent else 1, may_have_run=False)
    else:
        _send(work, call, approval, ATTEMPTS if is_idempotent else 0, may_have_run=True)


def _commit_intent(work: Workspace, call: ToolCall, approval: Approval) -> None:
    try:
        fresh = work.spec.quoted(approval.tool, approval.arguments, approval.pk, approval.subject)
        subjects.admit(work, fresh.subject)
        with work.commit():
            work.approvals[call.pk] = approval = allowances.begin(approval.pk, fresh)
            if approval.use != Use.STARTED:
                call_results.record(work, call, approval)
    except (Invalid, Unavailable) as gone:
        with work.commit():
            closed = allowances.fail(approval.pk, str(gone), Closed.UNAVAILABLE)
            call_results.record(work, call, closed)


def _send(
    work: Workspace, call: ToolCall, approval: Approval, attempts: int, *, may_have_run: bool
) -> None:
    """Once the call may have run, only a success lifts the doubt."""
    result = None
    for _ in range(attempts):
        try:
            result = work.tools[call.tool].call(call.pk, approval.arguments, approval.pk)
            # The SDKs answer any exception with an error, even one raised after paying.
            may_have_run |= not (
                result.changed_nothing or call.tool in work.spec.errors_change_nothing
            )
            break
        except Unreachable as fault:
            result = Result(f"It was not sent: {fault}.", is_error=True)
            break
        except Exception as error:
            logger.warning("No answer from %s: %s", call.tool, type(error).__qualname__)
            may_have_run = True
    with work.commit():
        if result and not result.is_error:
            call_results.record(work, call, allowances.finish(approval.pk, result.text))
        elif result and not may_have_run:
            call_results.record(work, call, allowances.fail(approval.pk, result.text))
        else:
            last_error = result.text if result else ""
            call_results.record(work, call, allowances.lose(approval.pk), last_error)
