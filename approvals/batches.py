"""One decision for many calls.

A batch is a request for their total. Once it is approved, each call gets an allowance of its own,
out of that total, and is then checked, made and audited like any other. Such a part never goes
back to the queue: if it no longer holds, it ends, and the batch's owner follows it up.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from uuid import UUID

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from approvals import (
    gate,
    history,
    lifecycle,
    policy,
    policy_history,
    signals,
    statements,
    telemetry,
)
from approvals.actors import Actor
from approvals.errors import Conflict, NotAllowed, Unavailable
from approvals.gate import Call
from approvals.models import Approval, Budget, Closed, Kind, Outcome, Use
from approvals.models.gate import BATCH, PART
from approvals.quotes import Quote

UNASKED = "Nobody asked for this. It is held until the person that it is for answers."


class Taken(Conflict):
    """The subject has a request of its own for the same thing, or has bought it."""


class Rejected(Conflict):
    """A rejection stands against the subject."""


class Denied(Conflict):
    """The policy denies the call, whoever approves it."""


class OverTotal(Conflict):
    """It would pass the total that was approved."""


@transaction.atomic(savepoint=False)
def ask(call: Call, quote: Quote, *, parts_tool: str) -> Approval:
    """A person decides it, whatever it costs. The quote's `concern` says what it is.

    It goes to the queue of its parts' tool unless it has its own, and needs two people if they do.
    """
    batch = _new(call, lifecycle.lock_for_call(call.agent, quote.subject), quote)
    [verdict] = gate.preview(call.agent, quote.subject, [(call.tool, quote, call.arguments)])
    if verdict.is_denied:
        raise Denied(verdict.reason)
    rules = policy.of(call.agent)
    own, theirs = rules.tool(call.tool), rules.tool(parts_tool)
    batch.rule, batch.reason, batch.limit = BATCH, quote.concern, verdict.limit
    batch.queue = own.queue or theirs.queue or verdict.queue
    batch.needs_two = verdict.needs_two or theirs.two_people
    batch.waiting_since = timezone.now()
    batch.expires_at = batch.waiting_since + timedelta(seconds=verdict.deadline_seconds)
    batch.requested_trace = telemetry.requested(batch)
    history.add(batch)
    lifecycle.announce(batch, "approval.requested", Actor.agent(call.agent))
    return batch


@dataclass
class Parts:
    """Gives out parts of a batch. After a refusal, which is a `Conflict`, roll that part back."""

    batch: Approval
    budgets: dict[str, Budget]
    given: Decimal

    def allow(self, call: Call, quote: Quote) -> Approval:
        part = self._part(call, quote)
        part.outcome, part.decided_at = Outcome.APPROVED, timezone.now()
        history.add(part)
        approver = Actor("user", self.batch.decided_by_id)
        lifecycle.announce(part, "approval.granted", approver, batch=self.batch.pk)
        telemetry.allowed(part)
        return part

    def offer(self, call: Call, quote: Quote, until: datetime) -> Approval:
        """It is held for the person that it is for, and their yes allows it."""
        return _hold(self._part(call, quote), until, batch=self.batch.pk)

    def _part(self, call: Call, quote: Quote) -> Approval:
        batch, part = self.batch, _unasked(call, self.budgets[quote.subject], quote)
        left = (batch.amount or 0) - self.given
        if part.amount is None or part.currency != batch.currency or part.amount > left:
            raise OverTotal("This would pass the total that was approved.")
        self.given += part.amount
        part.rule, part.queue = PART, batch.queue
        part.reason = f"A person approved {batch.subject}, of which this is a part."
        return part


@contextmanager
def parts_of(batch_id: UUID, subjects: Collection[str]) -> Iterator[Parts]:
    """One transaction for one call on each of several subjects, which are all locked first.

    Until the batch is finished, its `charged` is what it has given out.
    """
    with transaction.atomic():
        batch = lifecycle.lock(batch_id)
        if batch.rule != BATCH or not batch.is_unspent:
            raise NotAllowed("The batch is not approved, or is over.")
        if batch.use == Use.UNUSED:
            batch.use, batch.started_at = Use.STARTED, timezone.now()
            lifecycle.announce(batch, "call.started", Actor.agent(batch.agent))
        parts = Parts(batch, _lock(batch.agent, subjects), batch.charged or Decimal(0))
        yield parts
        batch.charged = parts.given
        statements.save(batch, "use", "started_at", "charged")


@transaction.atomic(savepoint=False)
def finish(batch_id: UUID, result: str) -> None:
    """Its parts carry the charges, so that nothing is counted twice."""
    batch = lifecycle.lock(batch_id)
    if batch.use == Use.STARTED:
        given, batch.use, batch.result, batch.charged = batch.charged, Use.DONE, result, None
        statements.save(batch, "use", "result", "charged")
        lifecycle.announce(batch, "call.done", Actor.agent(batch.agent), given=given)


def accept(part: Approval, actor: Actor) -> None:
    """The person has said yes to a locked part. It never waited for a reviewer."""
    part.kind, part.outcome = Kind.REVIEW, Outcome.APPROVED
    part.decided_at, part.waiting_since = timezone.now(), None
    statements.save(part, "kind", "outcome", "consented", "decided_at", "waiting_since")
    lifecycle.announce(part, "approval.granted", actor)
    telemetry.allowed(part)


@transaction.atomic
def offer_alone(call: Call, quote: Quote, until: datetime) -> Approval:
    """Like `Parts.offer`, but nobody has approved it: once accepted, it goes through the gate."""
    offer = _unasked(call, lifecycle.lock_for_call(call.agent, quote.subject), quote)
    offer.rule, offer.reason = Kind.CONSENT, UNASKED
    return _hold(offer, until)


def _lock(agent: str, subjects: Collection[str]) -> dict[str, Budget]:
    """`lifecycle.lock_for_call`, for several."""
    missing = [Budget(agent=agent, subject=subject) for subject in sorted(subjects)]
    Budget.objects.bulk_create(missing, ignore_conflicts=True)
    rows = Budget.objects.filter(agent=agent, subject__in=subjects)
    budgets = {budget.subject: budget for budget in rows.select_for_update().order_by("pk")}
    rows.update(calls=F("calls") + 1)
    for budget in budgets.values():
        budget.calls += 1
    return budgets


def _new(call: Call, budget: Budget, quote: Quote) -> Approval:
    rules, approval = policy.of(call.agent), gate.new(call, budget, quote)
    policy_history.ensure_recorded(call.agent, rules)
    approval.policy_version, approval.limit = rules.version, rules.limit.amount
    approval.queue = rules.tool(call.tool).queue or rules.queue
    return approval


def _unasked(call: Call, budget: Budget, quote: Quote) -> Approval:
    """It gives way to whatever the subject has asked for, or been refused."""
    for rival in history.replacing(budget, quote.replaces):
        if rival.is_pending or rival.is_unspent or rival.use in (Use.DONE, Use.UNKNOWN):
            raise Taken(f"{quote.subject} has another request for the same thing.")
    if budget.frozen:
        raise Rejected(f"A reviewer rejected an earlier request for {quote.subject}.")
    if quote.latest and quote.latest <= timezone.now():
        raise Unavailable(Closed.TOO_LATE.label)
    if denial := policy.of(call.agent).denial(call.tool, call.arguments, quote.facts):
        raise Denied(denial)
    return _new(call, budget, quote)


def _hold(offer: Approval, until: datetime, **data: UUID) -> Approval:
    offer.kind, offer.asks_consent, offer.waiting_since = Kind.CONSENT, True, timezone.now()
    offer.expires_at = min(until, offer.latest or until)
    history.add(offer)
    signals.held.send(Approval, approval=offer)
    lifecycle.announce(offer, "consent.requested", Actor.agent(offer.agent), "", None, **data)
    return offer
