"""Using an allowance: once, for exactly its call, and only while its quote still holds.

The caller commits its intent with `begin`. A tool on our own database then buys inside `use`.
For anyone else's tool, the caller reports what happened with `finish`, `fail` or `lose`.
"""

from collections.abc import Callable
from decimal import Decimal
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from approvals import gate, history, lifecycle, policy, spending, statements
from approvals.actors import Actor
from approvals.decisions import check_note
from approvals.errors import Conflict, NotAllowed
from approvals.models import Approval, Outcome, Use
from approvals.quotes import Json, Quote

META_KEY = "idempotency_key"
"""Where an allowance's id travels in an MCP call's `_meta`."""

OVERTAKEN = "Another request for the same thing was carried out first."


@transaction.atomic(savepoint=False)
def begin(approval_id: UUID, fresh: Quote) -> Approval:
    """The call's approval as it now stands: started, closed, or a new request for a new quote.

    Raises `Conflict` if it was started before, and `Unavailable` if a new request cannot hold
    its offer.
    """
    approval = lifecycle.lock(approval_id)
    actor = Actor.agent(approval.agent)
    if approval.outcome == Outcome.WITHDRAWN:
        return approval
    if not approval.is_usable:
        raise Conflict(f"This allowance cannot be used: it is {approval.outcome}, {approval.use}.")

    if any(rival.use in (Use.STARTED, Use.DONE, Use.UNKNOWN) for rival in _rivals(approval)):
        lifecycle.withdraw(approval, OVERTAKEN, actor)
    elif fresh.subject != approval.subject:
        lifecycle.give_up(approval, "The call no longer concerns the same subject.", actor)
    elif fresh.latest and fresh.latest <= timezone.now():
        lifecycle.give_up(approval, "It is too late for this offer.", actor)
    elif rule := _lapse(approval, fresh):
        lifecycle.give_up(approval, gate.REVISED[rule], actor, "call.requoted")
        return gate.revise(approval, approval.arguments, fresh, rule, actor)
    else:
        approval.use, approval.started_at = Use.STARTED, timezone.now()
        approval.charged = fresh.amount
        statements.save(approval, "use", "started_at", "charged")
        lifecycle.announce(approval, "call.started", actor)
    return approval


@transaction.atomic
def use(
    allowance_id: UUID,
    *,
    agent: str,
    tool: str,
    arguments: Json,
    quote: Callable[[], Quote],
    buy: Callable[[Quote], str],
) -> str:
    """Buy under an allowance, in one transaction. A repeat gets the stored result.

    `quote` runs under the subject's lock, and should lock what it prices.
    """
    try:
        approval = lifecycle.lock(allowance_id)
    except Approval.DoesNotExist:
        raise NotAllowed("There is no such allowance.") from None
    if (approval.agent, approval.tool, approval.arguments) != (agent, tool, arguments):
        raise NotAllowed("The allowance is for a different call.")
    if approval.use == Use.DONE:
        return approval.result
    if approval.use != Use.STARTED:
        raise NotAllowed("The allowance has not been granted and started, or was given up.")
    # Before the quote, so that what the rivals hold is free. A refusal below undoes it.
    _withdraw_rivals(approval)
    fresh = quote()
    if not covers(approval, fresh):
        raise NotAllowed("The price or the facts have changed since this was allowed.")
    _complete(approval, buy(fresh), fresh.amount, Actor.agent(agent))
    return approval.result


@transaction.atomic(savepoint=False)
def finish(approval_id: UUID, result: str) -> Approval:
    """The tool answered that it was done. That settles even a result given up as unknown."""
    approval = lifecycle.lock(approval_id)
    if approval.use in (Use.STARTED, Use.UNKNOWN):
        _withdraw_rivals(approval)
        _complete(approval, result, approval.charged, Actor.agent(approval.agent))
    return approval


@transaction.atomic(savepoint=False)
def fail(approval_id: UUID, why: str) -> Approval:
    """Nothing was bought and now nothing can be. A purchase that committed first stands."""
    approval = lifecycle.lock(approval_id)
    actor = Actor.agent(approval.agent)
    if approval.is_pending:
        lifecycle.withdraw(approval, why, actor)
    elif approval.is_usable or approval.use == Use.STARTED:
        lifecycle.give_up(approval, why, actor)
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
        _withdraw_rivals(approval)
        _complete(approval, result, approval.charged, actor, note)
    else:
        why = f"A reviewer found that it was not carried out. {note}".strip()
        lifecycle.give_up(approval, why, actor)
    return approval


def covers(approval: Approval, fresh: Quote) -> bool:
    """The same facts, at the same price or less."""
    bound = ("subject", "currency", "facts", "replaces")
    if any(getattr(fresh, name) != getattr(approval, name) for name in bound):
        return False
    if fresh.concern not in ("", approval.concern):
        return False
    if approval.amount is None or fresh.amount is None:
        return approval.amount == fresh.amount
    return fresh.amount <= approval.amount


def _lapse(approval: Approval, fresh: Quote) -> str:
    if not covers(approval, fresh):
        return "changed"
    spends = policy.of(approval.agent).tool(approval.tool).effect == "spend"
    return (
        "revoked" if approval.outcome == Outcome.AUTO and approval.budget.frozen and spends else ""
    )


def _rivals(approval: Approval) -> list[Approval]:
    return [one for one in history.replacing(approval.budget, approval.replaces) if one != approval]


def _withdraw_rivals(approval: Approval) -> None:
    for rival in _rivals(approval):
        if rival.is_pending or rival.is_usable:
            lifecycle.withdraw(rival, OVERTAKEN, Actor.agent(approval.agent))


def _complete(
    approval: Approval, result: str, charged: Decimal | None, actor: Actor, note: str = ""
) -> None:
    approval.use, approval.result, approval.charged = Use.DONE, result, charged
    if approval.counted:
        spending.count(approval, charged or Decimal(0))
    statements.save(approval, "use", "result", "charged", "counted")
    lifecycle.announce(approval, "call.done", actor, note, charged=charged)
