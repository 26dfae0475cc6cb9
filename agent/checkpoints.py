"""The runner's tools for asking a reviewer a question, or for their view of a plan."""

from agent.llm.prompts import Tool
from agent.models import Status
from agent.spec import AgentSpec
from approvals.models import Approval, Kind, Outcome

LENGTH = 4000


def _tool(name: str, kind: Kind, description: str) -> Tool:
    words = {"type": "string", "pattern": r"\S", "maxLength": LENGTH}
    schema = {"type": "object", "properties": {kind.value: words}, "required": [kind.value]}
    return Tool(name, description, schema)


TOOLS = {
    Kind.QUESTION: _tool(
        "ask_reviewer",
        Kind.QUESTION,
        "Ask a member of staff for a fact that neither your tools nor the user can give you.",
    ),
    Kind.PLAN: _tool(
        "propose_plan",
        Kind.PLAN,
        "Have a member of staff accept your approach, or send it back, before you begin.",
    ),
}


def kind_of(spec: AgentSpec, tool: str) -> Kind | None:
    return next((kind for kind in spec.checkpoints if TOOLS[kind].name == tool), None)


def result(approval: Approval) -> tuple[Status, str]:
    note = f" Their note: {approval.note}" if approval.note else ""
    match approval.kind, approval.outcome:
        case Kind.QUESTION, Outcome.APPROVED:
            return Status.OK, f"A reviewer answered: {approval.note}"
        case Kind.QUESTION, Outcome.REJECTED:
            return Status.REFUSED, f"A reviewer could not answer. That is not a yes.{note}"
        case Kind.PLAN, Outcome.APPROVED:
            return Status.OK, f"A reviewer accepted the plan. Each call is still checked.{note}"
        case Kind.PLAN, Outcome.REJECTED:
            return Status.REFUSED, f"A reviewer sent the plan back. Do not follow it.{note}"
        case _:
            return Status.REFUSED, "Nobody answered. That is not a yes."
