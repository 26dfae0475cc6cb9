import json
from uuid import UUID

from agent import arguments, registry, subjects
from agent.errors import Unreachable
from agent.mcp import declarations, toolbox
from approvals import decisions
from approvals.actors import Actor
from approvals.errors import AlreadyDecided, Conflict, Forbidden, Invalid
from approvals.models import Approval
from approvals.quotes import Json
from approvals.validation import JSON_LENGTH, json_object


def edit(
    approval_id: UUID, given: Json, *, actor: Actor, note: str = "", seen: Json | None = None
) -> Approval:
    """A reviewer's new arguments for a request: checked and priced just as a model's would be."""
    approval = Approval.objects.get(pk=approval_id)
    actor.check_may_decide(approval)
    if not approval.is_pending:
        raise AlreadyDecided(approval)
    if approval.is_advice or approval.agent not in registry.names():
        raise Conflict("This request cannot be edited. Reject it with a note that says what to do.")
    agent = registry.get(approval.agent)
    try:
        tool = toolbox.find(agent.servers, approval.tool).tool
    except Unreachable as fault:
        raise Conflict(f"This cannot be edited now: {fault}.") from None
    if unknown := [name for name in given.keys() - approval.arguments if not tool.takes(name)]:
        raise Invalid(f"{tool.name} has no argument named {min(unknown)!r}.")
    room = max(JSON_LENGTH, 2 * len(json.dumps(approval.arguments)))  # A gateway takes long ones.
    if json_object(json.dumps(given), room) is None:
        raise Invalid("The arguments are too long, or hold something other than plain JSON.")
    # At a gateway, a call that names no subject has its client, which is no value for an argument.
    is_named = agent.subjects.argument in approval.arguments.keys() | given
    try:
        if is_named or approval.agent not in declarations.current().gateways:
            given = subjects.within(agent, approval.subject, tool, given)
        exact = arguments.exact(tool, given)
    except Forbidden as refusal:
        raise Invalid(str(refusal)) from None
    quote = agent.quoted(approval.tool, exact, approval.pk, approval.subject)
    return decisions.edit(approval_id, exact, quote, actor=actor, note=note, seen=seen)
