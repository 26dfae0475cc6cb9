"""Using an allowance on someone else's tool, whose effects our database cannot see.

The intent is committed before the call is sent, so after a crash we know that it may have run.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from agent import call_results, subjects, telemetry
from agent.errors import Unreachable
from agent.mcp.results import Result
from agent.mcp.toolbox import Connected
from agent.models import ToolCall
from agent.spec import AgentSpec
from agent.workspace import Workspace
from approvals import allowances, policy
from approvals.errors import Invalid, Unavailable
from approvals.models import Approval, Closed, Use

logger = logging.getLogger(__name__)

# For a tool that is declared idempotent.
ATTEMPTS = 3


@dataclass(frozen=True)
class Sent:
    result: Result | None
    may_have_run: bool
    """Once the call may have run, only a success lifts the doubt."""
    error: Exception | None = None
    """Why the last attempt got no result."""


def use(work: Workspace, call: ToolCall, approval: Approval) -> None:
    """`approval` is unused, or was started by a pass that died."""
    if is_first := approval.is_usable:
        with telemetry.under(work.span):
            _commit_intent(work, call, approval)
        if work.approvals[call.pk].use != Use.STARTED:
            return
    sent = send(work.spec, lambda: work.tools[call.tool], approval, is_first=is_first)
    with work.commit():
        approval = report(approval, sent)
        last_error = sent.result.text if sent.result and approval.use == Use.UNKNOWN else ""
        call_results.record(work, call, approval, last_error)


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


def send(
    spec: AgentSpec, tool: Callable[[], Connected], approval: Approval, *, is_first: bool
) -> Sent:
    """Call a started allowance's tool. After a pass that died, only if it is idempotent."""
    is_idempotent = policy.of(spec.name).tool(approval.tool).idempotent
    sent = Sent(None, may_have_run=not is_first)
    for _ in range(ATTEMPTS if is_idempotent else int(is_first)):
        try:
            result = tool().call(approval.call_id, approval.arguments, approval.pk)
        except Unreachable as fault:
            return Sent(Result(f"It was not sent: {fault}.", is_error=True), sent.may_have_run)
        except Exception as error:
            logger.warning("No answer from %s: %s", approval.tool, type(error).__qualname__)
            sent = Sent(None, may_have_run=True, error=error)
        else:
            # The SDKs answer any exception with an error, even one raised after paying.
            is_harmless = result.changed_nothing or approval.tool in spec.errors_change_nothing
            return Sent(result, sent.may_have_run or not is_harmless)
    return sent


def report(approval: Approval, sent: Sent) -> Approval:
    """End the allowance as done, failed or unknown."""
    if sent.result and not sent.result.is_error:
        return allowances.finish(approval.pk, sent.result.text)
    if sent.result and not sent.may_have_run:
        return allowances.fail(approval.pk, sent.result.text)
    return allowances.lose(approval.pk)
