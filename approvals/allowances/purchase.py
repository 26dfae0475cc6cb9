"""Buying with a tool on our own database, and the checks that every purchase must pass."""

from collections.abc import Callable
from decimal import Decimal
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from approvals import audit, history, lifecycle, policy, spending, statements
from approvals.actors import Actor
from approvals.allowances.ending import end_lapsed, fail, overtake
from approvals.errors import Conflict, NotAllowed, Unavailable
from approvals.models import Approval, Outcome, Use
from approvals.models.gate import Closed
from approvals.quotes import Json, Quote

META_KEY = "idempotency_key"
"""Where an allowance's id travels in an MCP call's `_meta`."""


class _Lapsed(Conflict):
    """The allowance no longer holds. Raised to roll back the purchase's transaction."""

    def __init__(self, why: Closed, fresh: Quote) -> None:
        super().__init__(why.label)
        self.why, self.fresh = why, fresh


def use(
    allowance_id: UUID,
    *,
    agent: str,
    tool: str,
    arguments: Json,
    quote: Callable[[], Quote],
    buy: Callable[[Approval, Quote], str],
) -> Approval:
    """Check the allowance and the facts, and buy, in one transaction. A repeat buys nothing.

    Returns the call's approval as it now stands: done, closed, or a new request for a new quote.
    `quote` runs under the subject's lock, and should lock what it prices.
    """
    try:
        with transaction.atomic():
            approval = _lock_for(allowance_id, agent, tool, arguments)
            use_locked(approval, quote=quote, buy=buy)
            return approval
    # The rollback has given the rivals back, and freed the locks that the quote took.
    except _Lapsed as lapsed:
        return end_lapsed(allowance_id, lapsed.why, lapsed.fresh)
    except Unavailable as gone:
        return fail(allowance_id, str(gone), Closed.UNAVAILABLE)


def _lock_for(allowance_id: UUID, agent: str, tool: str, arguments: Json) -> Approval:
    try:
        approval = lifecycle.lock(allowance_id)
    except Approval.DoesNotExist:
        raise NotAllowed("There is no such allowance.") from None
    if (approval.agent, approval.tool, approval.arguments) != (agent, tool, arguments):
        raise NotAllowed("The allowance is for a different call.")
    return approval


def use_locked(
    approval: Approval, *, quote: Callable[[], Quote], buy: Callable[[Approval, Quote], str]
) -> None:
    """`use`, in the caller's transaction, which must be rolled back if this raises `Conflict`."""
    if not approval.is_unspent:
        return
    actor, rivals = Actor.agent(approval.agent), rivals_of(approval)
    if has_winner(rivals):
        overtake(approval)
        return
    withdraw_rivals(rivals)  # Before the quote, so that what they hold is free.
    fresh = quote()
    if why := lapse(approval, fresh):
        raise _Lapsed(why, fresh)
    if approval.use == Use.UNUSED:
        approval.started_at = timezone.now()
        audit.record("call.started", actor, approval)
    complete(approval, buy(approval, fresh), fresh.amount, actor)


def lapse(approval: Approval, fresh: Quote) -> Closed | None:
    """Why the allowance no longer holds, if it does not."""
    if fresh.subject != approval.subject:
        return Closed.OTHER_SUBJECT
    if fresh.latest and fresh.latest <= timezone.now():
        return Closed.TOO_LATE
    rules = policy.of(approval.agent)
    if rules.denial(approval.tool, approval.arguments, fresh.facts):
        return Closed.DENIED
    tool = rules.tool(approval.tool)
    if not approval.quote.covers(tool.priced(approval.arguments, fresh)):
        return Closed.REQUOTED
    spends = tool.effect == "spend"
    is_revoked = approval.outcome == Outcome.AUTO and approval.budget.frozen and spends
    return Closed.REVOKED if is_revoked else None


def rivals_of(approval: Approval) -> list[Approval]:
    return [one for one in history.replacing(approval.budget, approval.replaces) if one != approval]


def has_winner(rivals: list[Approval]) -> bool:
    return any(rival.use in (Use.STARTED, Use.DONE, Use.UNKNOWN) for rival in rivals)


def withdraw_rivals(rivals: list[Approval]) -> None:
    for rival in rivals:
        if rival.is_pending or rival.is_usable:
            overtake(rival)


def complete(
    approval: Approval, result: str, charged: Decimal | None, actor: Actor, note: str = ""
) -> None:
    approval.use, approval.result, approval.charged = Use.DONE, result, charged
    if approval.counted:
        spending.count(approval, charged or Decimal(0))
    statements.save(approval, "use", "result", "charged", "counted", "started_at")
    lifecycle.announce(approval, "call.done", actor, note, charged=charged)
