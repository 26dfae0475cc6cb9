"""What a client gets: the tool's own result, or words that its model can act on."""

import json

from mcp_types import SERVER_INFO_META_KEY, CallToolResult, TextContent, Tool, ToolAnnotations

from agent.gateway.models import Standing
from agent.mcp.declarations import CHECK_REQUEST
from approvals import outcomes
from approvals.models import Closed, Use
from approvals.quotes import Json

CHECKING = Tool(
    name=CHECK_REQUEST,
    description=(
        "Get the result of a tool call that had to wait for a person's approval. "
        "If they have not decided yet, this waits a while and then says so."
    ),
    input_schema={
        "type": "object",
        "properties": {
            "request_id": {"type": "string", "description": "From the answer to that call."}
        },
        "required": ["request_id"],
    },
    annotations=ToolAnnotations(read_only_hint=True),
)


def error(text: str, **meta: str) -> CallToolResult:
    """Our own words are errors: no model takes one for success, and no output schema applies."""
    return CallToolResult(content=[TextContent(text=text)], is_error=True, _meta=meta or None)


def passed_on(result: CallToolResult) -> CallToolResult:
    """Whole, but for the name of the server that sent it, which is now ours to give."""
    if result.meta:
        result.meta = {k: v for k, v in result.meta.items() if k != SERVER_INFO_META_KEY} or None
    return result


def progress(standing: Standing) -> str:
    approval = standing.approval
    if approval.is_pending:
        return f"Waiting for a person to approve {approval.tool}."
    return f"{approval.tool} is being carried out." if approval.is_unspent else "It is ending."


def not_yet(standing: Standing) -> CallToolResult:
    approval = standing.approval
    if approval.is_pending and approval.expires_at:
        state = (
            f"This call has NOT been carried out yet. It waits for a person to approve it, until "
            f"{approval.expires_at:%Y-%m-%d %H:%M} UTC. {approval.reason} "
            "If they approve, it runs once, by itself. Do not change it, or try another way to "
            "do the same. Tell the user that it is waiting."
        )
    else:
        state = "This call has no result yet. Do not try another way to do the same."
    again = f'To get its result, call {CHECK_REQUEST} with {{"request_id": "{standing.id}"}}.'
    status = "pending" if approval.is_pending else "running"
    return error(f"{state} {again}", request_id=str(standing.id), status=status)


def final(standing: Standing) -> CallToolResult:
    approval, result = standing.approval, _own_result(standing) or _from_records(standing)
    if approval.arguments != (asked := standing.revisions[0].arguments):
        result.content.append(TextContent(text=_edit(asked, approval.arguments)))
    return result


def _edit(asked: Json, edited: Json) -> str:
    """Only what differs, as the rest may be long and its model wrote it."""
    new = {name: one for name, one in edited.items() if name not in asked or asked[name] != one}
    told = [f"set {json.dumps(new, ensure_ascii=False)}"] if new else []
    told += [f"left out {name}" for name in asked if name not in edited]
    return f"A reviewer changed this call. They {', and '.join(told)}."


def _own_result(standing: Standing) -> CallToolResult | None:
    """The tool's answer, unless it was an error that a person has looked into since."""
    approval = standing.approval
    if not standing.call.answer or approval.closed_as == Closed.FOUND_UNDONE:
        return None
    result = CallToolResult.model_validate(json.loads(standing.call.answer), by_name=False)
    return None if result.is_error and approval.use == Use.DONE else passed_on(result)


def _from_records(standing: Standing) -> CallToolResult:
    approval = standing.approval
    ending, words = outcomes.ending(approval) or Use.UNKNOWN, outcomes.words(approval).model
    if ending == Use.FAILED:
        words += " It was not carried out."
    elif ending == Use.UNKNOWN:
        words += " Do not try this call again."
    result = error(words, request_id=str(standing.id), status=ending.value)
    result.is_error = ending != Use.DONE
    return result
