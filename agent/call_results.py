"""What the model is told of a call that reached the gate."""

import json

from agent import checkpoints
from agent.models import Status, ToolCall
from agent.workspace import Workspace
from approvals import outcomes
from approvals.models import Approval, Closed, Outcome, Use
from approvals.validation import json_object

NOT_BOUGHT = "Nothing was bought. Do not try this call again."


def record(work: Workspace, call: ToolCall, approval: Approval, last_error: str = "") -> None:
    """Keep the call's latest approval, and answer the call if nothing more can come of it."""
    work.approvals[call.pk] = approval
    if approval.is_pending or approval.is_usable:
        return
    status, result = checkpoints.result(approval) if approval.is_advice else _result(approval)
    if approval.revision and json_object(call.arguments) != approval.arguments:
        result = f"The call was changed to {json.dumps(approval.arguments)}. {result}"
    if last_error:
        result = f"{result} Its last error: {last_error}"
    work.transcript.answer(call, status, result)


def _result(approval: Approval) -> tuple[Status, str]:
    if approval.closed_as == Closed.SET_ASIDE:
        advice = "It was not carried out. Call it again only if they now ask for it."
        return Status.REFUSED, f"{approval.note} {advice}"
    told = outcomes.words(approval).model
    match outcomes.ending(approval):
        case Use.DONE:
            return Status.OK, told
        case Use.FAILED:
            return Status.ERROR, f"{told} {NOT_BOUGHT}"
        case Outcome():
            return Status.REFUSED, told
        case _:
            return Status.ERROR, told
