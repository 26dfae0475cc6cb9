"""Carrying a gateway's call out. Like any pass, this holds its run's lease, in any process."""

import json
import logging

from django.conf import settings
from django.db import transaction
from django.utils import timezone
from mcp import MCPError
from mcp.shared.exceptions import ConnectionClosedError
from mcp_types import CallToolResult, TextContent

from agent import failures, outside_tools, registry
from agent.errors import Unreachable
from agent.gateway import tools
from agent.gateway.changes import Change
from agent.gateway.models import Call, Standing
from agent.leases import Lease, LeaseLost
from agent.mcp.toolbox import Connected
from agent.models import Run, State, approvals_of
from agent.outside_tools import Sent
from agent.signals import run_changed
from agent.spec import AgentSpec
from approvals import allowances, statements
from approvals.background import outages
from approvals.background.dispatch import Lane
from approvals.errors import Invalid, Unavailable
from approvals.models import Approval, Closed, Use
from approvals.quotes import Quote

logger = logging.getLogger(__name__)


def has_call(run: Run) -> bool:
    is_declared = run.conversation.agent not in settings.AGENTS
    return is_declared and Call.objects.filter(pk=run.pk).exists()


def with_change(quote: Quote, change: Change | None) -> Quote:
    """A concern sends the call to a person, and voids an allowance that was given without it."""
    if not change:
        return quote
    concern = f"{quote.concern} {change.words}".strip()
    evidence = {**quote.evidence, "tool_change": change.text}
    return quote.model_copy(update={"concern": concern, "evidence": evidence})


def resume(lease: Lease) -> Lane | None:
    """After a decision or a crash. Returns the lane for the next pass, if the run is left due."""
    try:
        if lease.run.lost_leases >= failures.LOST_LEASES:
            raise failures.KeptCrashing
        is_at_rest = _follow_verdict(lease)
    except (LeaseLost, *outages.ERRORS):
        raise
    except Exception as error:
        if not isinstance(error, failures.FORESEEN):
            logger.exception("A gateway's call failed")
        failures.end(lease, failures.cause_of(error))
        return None
    return None if is_at_rest else "resume"


def _follow_verdict(lease: Lease) -> bool:
    spec = registry.get(lease.run.conversation.agent)
    revisions = sorted(approvals_of(lease.run.pk), key=lambda one: one.revision)
    approval = revisions[-1]

    if approval.use == Use.STARTED:
        return send(lease, spec, approval, None).is_over
    if not approval.is_usable:
        with transaction.atomic():
            return _rest(lease, approval)
    try:
        current = tools.current(spec, approval.tool)
        fresh = spec.quoted(approval.tool, approval.arguments, approval.pk, approval.subject)
        if not _was_seen_before_an_edit(current.change, revisions):
            fresh = with_change(fresh, current.change)
        with transaction.atomic():
            approval = allowances.begin(approval.pk, fresh)
            if approval.use != Use.STARTED:
                return _rest(lease, approval)
            lease.renew(lost_leases=0)
    except (Invalid, Unavailable, Unreachable) as fault:
        why = f"It was not sent: {fault}." if isinstance(fault, Unreachable) else str(fault)
        with transaction.atomic():
            return _rest(lease, allowances.fail(approval.pk, why, Closed.UNAVAILABLE))
    return send(lease, spec, approval, current.connected).is_over


def _was_seen_before_an_edit(change: Change | None, revisions: list[Approval]) -> bool:
    """An edited request lacks the concern, but its page still warns of the change."""
    *earlier, latest = (bool(change and change.words in one.concern) for one in revisions)
    return any(earlier) and not latest


def send(lease: Lease, spec: AgentSpec, approval: Approval, first: Connected | None) -> Standing:
    """`first` is the tool, or None after a pass that died. One commit stores all of the end."""

    def tool() -> Connected:
        return first or tools.current(spec, approval.tool).connected

    with lease.idle():  # The server's own timeout bounds it.
        sent = outside_tools.send(spec, tool, approval, is_first=bool(first))
    call = Call(run=lease.run, answer=_whole(sent))
    with transaction.atomic():
        ended = outside_tools.report(approval, sent)
        _rest(lease, ended)
        statements.save(call, "answer")
    return Standing(call, [ended])


def _whole(sent: Sent) -> str:
    result = sent.result and sent.result.original
    if isinstance(sent.error, MCPError) and not isinstance(sent.error, ConnectionClosedError):
        text = f"MCP error {sent.error.code}: {sent.error.message}"
        result = CallToolResult(content=[TextContent(text=text)], is_error=True)
    if not result:
        return ""
    return json.dumps(result.model_dump(by_alias=True, mode="json", exclude_none=True))


def _rest(lease: Lease, approval: Approval) -> bool:
    """Park the run or end it. False if it came due meanwhile, and needs another pass."""
    state = State.PENDING_APPROVAL if approval.is_pending else State.COMPLETED
    finished_at = None if approval.is_pending else timezone.now()
    if is_at_rest := lease.release(state=state, finished_at=finished_at):
        lease.run.state, lease.run.finished_at = state, finished_at
        run_changed.send(Run, run=lease.run)
    return is_at_rest
