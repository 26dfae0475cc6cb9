"""A run, as it stands, in the protocol's items."""

import json
from collections.abc import Iterator
from typing import Any

from agent.api.shapes import may_read
from agent.mcp.declarations import OWN_TOOLS
from agent.models import Run, State, Status, ToolCall, approvals_of
from approvals.actors import Actor
from approvals.api.shapes import shown
from approvals.models import Approval, Outcome, Use

Item = dict[str, Any]


def request_id(approval: Approval) -> str:
    return f"mcpr_{approval.pk.hex}"


def response(run: Run, answered: Approval | None, reader: Actor) -> Item:
    """All of the run, or its part from the turn whose call was `answered`."""
    output = list(_items(run, answered, reader))
    is_parked = any(item["type"] == "mcp_approval_request" for item in output)
    if run.finished_at:
        status = "cancelled" if run.is_cancelled else run.state
    else:
        # As at OpenAI, a response that ends by asking is complete.
        status = "completed" if is_parked and run.state != State.RUNNING else "in_progress"
    about = {"subject": run.conversation.subject, "onBehalfOf": run.conversation.on_behalf_of}
    return {
        "id": f"resp_{run.pk.hex}{answered.pk.hex if answered else ''}",
        "object": "response",
        "created_at": int(run.created_at.timestamp()),
        "model": run.conversation.agent,
        "status": status,
        "error": {"code": "server_error", "message": run.error} if run.error else None,
        "output": output,
        "metadata": {"run_id": str(run.pk), **{name: v for name, v in about.items() if v}},
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }


def _items(run: Run, answered: Approval | None, reader: Actor) -> Iterator[Item]:
    agent = run.conversation.agent
    # Calls first: one that is closed then has its approvals too.
    calls = list(ToolCall.objects.filter(message__run=run))
    asked = sorted(approvals_of(run.pk), key=lambda approval: approval.revision)
    latest = {approval.call_id: approval for approval in asked}
    hidden = {call_id for call_id, one in latest.items() if not may_read(reader, one)}
    start = next((c.message_id for c in calls if answered and c.pk == answered.call_id), 0)
    for call in (call for call in calls if call.message_id >= start and call.pk not in hidden):
        if approval := latest.get(call.pk):
            yield from _gated(approval)
        elif call.status in (Status.OK, Status.ERROR) and not _is_the_runners(call, agent):
            status = "completed" if call.status == Status.OK else "failed"
            named = {"server_label": agent, "name": call.tool, "arguments": call.arguments}
            yield {"id": f"mcp_{call.pk.hex}", **named, **_result(status, call.result)}
    if run.reply and not hidden:
        yield {
            "type": "message",
            "id": f"msg_{run.pk.hex}",
            "role": "assistant",
            "status": "completed",
            "content": [{"type": "output_text", "text": run.reply, "annotations": []}],
        }


def _is_the_runners(call: ToolCall, agent: str) -> bool:
    return call.tool in (*OWN_TOOLS, f"handoff_to_{agent}")


def _gated(approval: Approval) -> Iterator[Item]:
    arguments = json.dumps(approval.arguments, ensure_ascii=False)
    named = {"server_label": approval.agent, "name": approval.tool, "arguments": arguments}
    if approval.is_pending:
        details = shown(approval).model_dump(mode="json", by_alias=True)
        asking = {"type": "mcp_approval_request", "id": request_id(approval), **named}
        yield {**asking, "approval": details}
        return
    link = {} if approval.outcome == Outcome.AUTO else {"approval_request_id": request_id(approval)}
    if link:
        yield {
            "type": "mcp_approval_response",
            "id": f"mcpa_{approval.pk.hex}",
            **link,
            "approve": approval.outcome == Outcome.APPROVED,
            "reason": approval.outcome,
        }
    if approval.use != Use.UNUSED and approval.outcome != Outcome.WITHDRAWN:
        statuses = {Use.STARTED: "calling", Use.DONE: "completed", Use.FAILED: "failed"}
        result = _result(statuses.get(Use(approval.use), "incomplete"), approval.result)
        yield {"id": f"mcp_{approval.call_id.hex}", **named, **link, **result}


def _result(status: str, text: str) -> Item:
    error = {"type": "mcp_tool_execution_error", "content": text}
    return {
        "type": "mcp_call",
        "status": status,
        "output": text if status == "completed" else None,
        "error": error if status == "failed" else None,
    }
