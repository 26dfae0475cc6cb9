"""Using an allowance on someone else's tool, whose effect cannot share our transaction.

The caller commits its intent with `begin`, and then reports with `finish`, `fail` or `lose`.
"""

from uuid import UUID

from django.db import transaction
from django.utils import timezone

from approvals import lifecycle, policy, statements
from approvals.actors import Actor
from approvals.allowances.ending import end, overtake
from approvals.allowances.purchase import complete, has_winner, lapse, rivals_of, withdraw_rivals
from approvals.decisions import check_note
from approvals.errors import Conflict
from approvals.models import Approval, Outcome, Use
from approvals.models.gate import Closed
from approvals.quotes import Quote


@transaction.atomic(savepoint=False)
def begin(approval_id: UUID, fresh: Quote) -> Approval:
    """The call's approval as it now stands: started, closed, or a new request for a new quote.

    Raises `Conflict` if it was started before, and `Unavailable` if a new request cannot hold
    its offer.
    """
    return begin_locked(lifecycle.lock(approval_id), fresh)


def begin_locked(approval: Approval, fresh: Quote) -> Approval:
    """`begin`, in the transaction that asked the gate, and so still has the subject's lock."""
    if approval.outcome == Outcome.WITHDRAWN:
        return approval
    if not approval.is_usable:
        raise Conflict(f"This allowance cannot be used: it is {approval.outcome}, {approval.use}.")
    if has_winner(rivals_of(approval)):
        overtake(approval)
        return approval
    if why := lapse(approval, fresh):
        return end(approval, why, fresh)
    approval.use, approval.started_at = Use.STARTED, timezone.now()
    tool = policy.of(approval.agent).tool(approval.tool)
    approval.charged = tool.priced(approval.arguments, fresh).amount
    statements.save(approval, "use", "started_at", "charged")
    lifecycle.announce(approval, "call.started", Actor.agent(approval.agent))
    return approval


@transaction.atomic(savepoint=False)
def finish(approval_id: UUID, result: str) -> Approval:
    """The tool answered that it was done. That settles even a result given up as unknown."""
    approval = lifecycle.lock(approval_id)
    if approval.use in (Use.STARTED, Use.UNKNOWN):
        withdraw_rivals(rivals_of(approval))
        complete(approval, result, approval.charged, Actor.agent(approval.agent))
    return approval


@transaction.atomic(savepoint=False)
def lose(approval_id: UUID) -> Approval:
    """The call may or may not have happened. It counts to the limit until a person settles it."""
    approval = lifecycle.lock(approval_id)
    if approval.use == Use.STARTED:
        lifecycle.lose(approval, Actor.agent(approval.agent))
    return approval


@transaction.atomic
def settle(approval_id: UUID, *, happened: bool, actor: Actor, note: str = "") -> Approval:
    """A reviewer has found out what became of a call whose result was unknown."""
    check_note(note)
    approval = lifecycle.lock(approval_id)
    actor.check_may_decide(approval)
    if approval.use != Use.UNKNOWN:
        raise Conflict("The result of this call is not in doubt.")
    if happened:
        result = f"A reviewer found that it was carried out. {note}".strip()
        withdraw_rivals(rivals_of(approval))
        complete(approval, result, approval.charged, actor, note)
    else:
        why = f"{Closed.FOUND_UNDONE.label} {note}".strip()
        lifecycle.give_up(approval, Closed.FOUND_UNDONE, actor, why)
    return approval
