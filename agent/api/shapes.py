"""How runs look in the API."""

from datetime import datetime
from uuid import UUID

from django.db.models import QuerySet

from agent.models import Run, ToolCall, approvals_of
from approvals import statements
from approvals.actors import STAFF, Actor
from approvals.api.shapes import CallOut, RunOut, shown
from approvals.models import Approval
from approvals.models.gate import ADVICE


@statements.query
def _calls(run_id: UUID) -> QuerySet[ToolCall, tuple[UUID, str, str, datetime]]:
    calls = ToolCall.objects.filter(message__run=run_id)
    return calls.values_list("pk", "tool", "arguments", "at")


def may_read(reader: Actor, approval: Approval) -> bool:
    """For a request in a run that they may read. A client sees the whole of its own run.

    A request that is left out takes its call with it, and the run's reply, which tells of it.
    """
    return reader.sees(approval) or not reader.has(*STAFF)


def run_shown(run: Run, reader: Actor) -> RunOut:
    every = approvals_of(run.pk)
    approvals = [shown(approval) for approval in every if may_read(reader, approval)]
    hidden = {approval.call_id for approval in every if not may_read(reader, approval)}
    pending = next((approval for approval in approvals if approval.outcome == "pending"), None)
    permits = [approval for approval in approvals if approval.kind not in ADVICE]
    return RunOut(
        run_id=run.pk,
        state=run.state,
        conversation_id=run.conversation_id,
        outcome=permits[-1].outcome if permits else None,
        reply=None if hidden else run.reply or None,
        error=run.error or None,
        topics=run.topics,
        tool_calls=[
            CallOut(tool=tool, arguments=given, at=at)
            for pk, tool, given, at in _calls(run.pk)
            if pk not in hidden
        ],
        approvals=approvals,
        pending_approval=pending,
    )
