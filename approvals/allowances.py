"""Using an allowance: once, for exactly its call, and only while its quote still holds.

A tool on our own database buys inside `use`, in one transaction. For anyone else's tool, the caller
commits its intent with `begin`, and then reports what happened with `finish`, `fail` or `lose`.
"""

from collections.abc import Callable
from decimal import Decimal
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from approvals import audit, gate, history, lifecycle, policy, spending, statements
from approvals.actors import Actor
from approvals.decisions import check_note
from approvals.errors import Conflict, NotAllowed, Unavailable
from approvals.models import Approval, Outcome, Use
from approvals.models.gate import Closed
from approvals.quotes import Json, Quote

META_KEY = "idempotency_key"
"""Where an allowance's id travels in an MCP call's `_meta`."""


class _Lapsed(Exception):
    """The allowance no longer holds. Raised to roll back the purchase's transaction."""

    def __init__(self, why: Closed, fresh: Quote) -> None:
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
        try:
            with transaction.atomic():
                approval = _lock_for(allowance_id, agent, tool, arguments)
                if _is_unspent(approval):
                    _buy(approval, quote, buy)
                return approval
        except _Lapsed as lapsed:
            # The rollback has given the rivals back, and freed the locks that the quote took.
            with transaction.atomic():
                approval = lifecycle.lock(allowance_id)
                if not _is_unspent(approval):
                    return approval
                return _end(approval, lapsed.why, lapsed.fresh)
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


def _is_unspent(approval: Approval) -> bool:
    """One that is started has bought nothing either, as our own purchase would have ended it."""
    return approval.is_usable or approval.use == Use.STARTED


def _buy(
    approval: Approval, quote: Callable[[], Quote], buy: Callable[[Approval, Quote], str]
) -> None:
    actor, rivals = Actor.agent(approval.agent), _rivals(approval)
    if _has_winner(rivals):
        _end(approval, Closed.OVERTAKEN, approval.quote)
        return
    _withdraw(rivals)  # Before the quote, so that what they hold is free.
    fresh = quote()
    if why := _lapse(approval, fresh):
        raise _Lapsed(why, fresh)
    if approval.use == Use.UNUSED:
        approval.started_at = timezone.now()
        audit.record("call.started", actor, approval)
    _complete(approval, buy(approval, fresh), fresh.amount, actor)


@transaction.atomic(savepoint=False)
def begin(approval_id: UUID, fresh: Quote) -> Approval:
    """The call's approval as it now stands: started, closed, or a new request for a new quote.

    Raises `Conflict` if it was started before, and `Unavailable` if a new request cannot hold
    its offer.
    """
    approval = lifecycle.lock(approval_id)
    if approval.outcome == Outcome.WITHDRAWN:
        return approval
    if not approval.is_usable:
        raise Conflict(f"This allowance cannot be used: it is {approval.outcome}, {approval.use}.")
    if why := Closed.OVERTAKEN if _has_winner(_rivals(approval)) else _lapse(approval, fresh):
        return _end(approval, why, fresh)
    approval.use, approval.started_at = Use.STARTED, timezone.now()
    approval.charged = fresh.amount
    statements.save(approval, "use", "started_at", "charged")
    lifecycle.announce(approval, "call.started", Actor.agent(approval.agent))
    return approval


@transaction.atomic(savepoint=False)
def finish(approval_id: UUID, result: str) -> Approval:
    """The tool answered that it was done. That settles even a result given up as unknown."""
    approval = lifecycle.lock(approval_id)
    if approval.use in (Use.STARTED, Use.UNKNOWN):
        _withdraw(_rivals(approval))
        _complete(approval, result, approval.charged, Actor.agent(approval.agent))
    return approval


@transaction.atomic(savepoint=False)
def fail(approval_id: UUID, why: str, closed_as: Closed = Closed.TOOL_FAILED) -> Approval:
    """Nothing was bought and now nothing can be. A purchase that committed first stands."""
    approval = lifecycle.lock(approval_id)
    actor = Actor.agent(approval.agent)
    if approval.is_pending:
        lifecycle.withdraw(approval, why, actor, closed_as)
    elif _is_unspent(approval):
        lifecycle.give_up(approval, closed_as, actor, why)
    return approval


@transaction.atomic(savepoint=False)
def lose(approval_id: UUID) -> Approval:
    """The call may or may not have happened. It keeps its room until a person settles it."""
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
        _withdraw(_rivals(approval))
        _complete(approval, result, approval.charged, actor, note)
    else:
        why = f"{Closed.FOUND_UNDONE.label} {note}".strip()
        lifecycle.give_up(approval, Closed.FOUND_UNDONE, actor, why)
    return approval


def covers(approval: Approval, fresh: Quote) -> bool:
    """The same facts, at the same price or less."""
    return approval.quote.covers(fresh)


def _lapse(approval: Approval, fresh: Quote) -> Closed | None:
    """Why the allowance no longer holds, if it does not."""
    if fresh.subject != approval.subject:
        return Closed.OTHER_SUBJECT
    if fresh.latest and fresh.latest <= timezone.now():
        return Closed.TOO_LATE
    if not approval.quote.covers(fresh):
        return Closed.REQUOTED
    spends = policy.of(approval.agent).tool(approval.tool).effect == "spend"
    is_revoked = approval.outcome == Outcome.AUTO and approval.budget.frozen and spends
    return Closed.REVOKED if is_revoked else None


def _end(approval: Approval, why: Closed, fresh: Quote) -> Approval:
    """Close an allowance that no longer holds. Returns its next revision, if it gets one."""
    actor = Actor.agent(approval.agent)
    if rule := {Closed.REQUOTED: "changed", Closed.REVOKED: "revoked"}.get(why):
        lifecycle.give_up(approval, why, actor, action="call.requoted")
        return gate.revise(approval, approval.arguments, fresh, rule, actor)
    if why == Closed.OVERTAKEN:
        lifecycle.withdraw(approval, why.label, actor, why)
    else:
        lifecycle.give_up(approval, why, actor)
    return approval


def _rivals(approval: Approval) -> list[Approval]:
    return [one for one in history.replacing(approval.budget, approval.replaces) if one != approval]


def _has_winner(rivals: list[Approval]) -> bool:
    return any(rival.use in (Use.STARTED, Use.DONE, Use.UNKNOWN) for rival in rivals)


def _withdraw(rivals: list[Approval]) -> None:
    for rival in rivals:
        if rival.is_pending or rival.is_usable:
            _end(rival, Closed.OVERTAKEN, rival.quote)


def _complete(
    approval: Approval, result: str, charged: Decimal | None, actor: Actor, note: str = ""
) -> None:
    approval.use, approval.result, approval.charged = Use.DONE, result, charged
    if approval.counted:
        spending.count(approval, charged or Decimal(0))
    statements.save(approval, "use", "result", "charged", "counted", "started_at")
    lifecycle.announce(approval, "call.done", actor, note, charged=charged)
