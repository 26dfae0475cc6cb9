"""Ending an allowance that has bought nothing."""

from uuid import UUID

from django.db import transaction

from approvals import lifecycle, revisions
from approvals.actors import Actor
from approvals.errors import Unavailable
from approvals.models import Approval
from approvals.models.gate import PART, Closed
from approvals.quotes import Quote


@transaction.atomic(savepoint=False)
def fail(approval_id: UUID, why: str, closed_as: Closed = Closed.TOOL_FAILED) -> Approval:
    """Nothing was bought and now nothing can be. A purchase that committed first stands."""
    approval = lifecycle.lock(approval_id)
    actor = Actor.agent(approval.agent)
    if approval.is_pending:
        lifecycle.withdraw(approval, why, actor, closed_as)
    elif approval.is_unspent:
        lifecycle.give_up(approval, closed_as, actor, why)
    return approval


def end(approval: Approval, why: Closed, fresh: Quote) -> Approval:
    """Close an allowance that no longer holds. Returns its next revision, if it gets one."""
    actor = Actor.agent(approval.agent)
    rule = {Closed.REQUOTED: "changed", Closed.REVOKED: "revoked"}.get(why)
    if rule and approval.rule != PART:
        lifecycle.give_up(approval, why, actor, action="call.requoted")
        return revisions.revise(approval, approval.arguments, fresh, rule, actor)
    lifecycle.give_up(approval, why, actor)
    return approval


def end_lapsed(approval_id: UUID, why: Closed, fresh: Quote) -> Approval:
    """`end`, in a transaction of its own, unless something else has ended it first."""
    try:
        with transaction.atomic():
            approval = lifecycle.lock(approval_id)
            return end(approval, why, fresh) if approval.is_unspent else approval
    except Unavailable as gone:  # The revision could not hold its offer.
        return fail(approval_id, str(gone), Closed.UNAVAILABLE)


def overtake(approval: Approval) -> None:
    """A rival was bought first."""
    why = Closed.OVERTAKEN
    lifecycle.withdraw(approval, why.label, Actor.agent(approval.agent), why)
