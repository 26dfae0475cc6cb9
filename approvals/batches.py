"""One decision for many calls.

A batch is a request for their total. Once it is approved, each call gets an allowance of its own,
out of that total, and is then checked, made and audited like any other. Such a part never goes
back to the queue: if it no longer holds, it ends, and the batch's owner follows it up.
"""

from collections.abc import Collection
from datetime import datetime, timedelta
from decimal import Decimal

from django.db import transaction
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


@transaction.atomic(savepoint=False)
def ask(call: Call, quote: Quote) -> Approval:
    """A person decides it, whatever it costs. The quote's `concern` says what it is."""
    rules = policy.of(call.agent)
    batch = gate.new(call, lifecycle.lock_for_call(call.agent, quote.subject), quote)
    [verdict] = gate.preview(call.agent, quote.subject, [(call.tool, quote, call.arguments)])
    batch.rule, batch.reason, batch.limit = BATCH, quote.concern, verdict.limit
    batch.queue, batch.needs_two = verdict.queue, verdict.needs_two
    policy_history.ensure_recorded(call.agent, rules)
    batch.policy_version, batch.waiting_since = rules.version, timezone.now()
    batch.expires_at = batch.waiting_since + timedelta(seconds=verdict.deadline_seconds)
    batch.requested_trace = telemetry.requested(batch)
    history.add(batch)
    lifecycle.announce(batch, "approval.requested", Actor.agent(call.agent))
    return batch


def lock_subjects(agent: str, subjects: Collection[str]) -> None:
    """A transaction for several subjects takes all of their locks before any other."""
    missing = [Budget(agent=agent, subject=subject) for subject in sorted(subjects)]
    Budget.objects.bulk_create(missing, ignore_conflicts=True)
    budgets = Budget.objects.filter(agent=agent, subject__in=subjects)
    list(budgets.select_for_update().order_by("pk").values_list("pk"))


def start(batch: Approval) -> None:
    """Here and below, `batch` is locked. While it runs, `charged` is what it has given out."""
    if batch.rule == BATCH and batch.is_usable:
        batch.use, batch.started_at, batch.charged = Use.STARTED, timezone.now(), Decimal(0)
        statements.save(batch, "use", "started_at", "charged")
        lifecycle.announce(batch, "call.started", Actor.agent(batch.agent))


def finish(batch: Approval, result: str) -> None:
    """Its parts carry the charges, so that nothing is counted twice."""
    given, batch.use, batch.result, batch.charged = batch.charged, Use.DONE, result, None
    statements.save(batch, "use", "result", "charged")
    lifecycle.announce(batch, "call.done", Actor.agent(batch.agent), given=given)


def allow(batch: Approval, call: Call, quote: Quote) -> Approval:
    """An allowance for one call. Raises `Taken`, `Rejected` or `Unavailable` and gives none."""
    part = _new(call, quote, batch)
    part.outcome, part.decided_at = Outcome.APPROVED, timezone.now()
    _take_from(batch, part)
    history.add(part)
    lifecycle.announce(part, "approval.granted", Actor("user", batch.decided_by_id), batch=batch.pk)
    telemetry.allowed(part)
    return part


@transaction.atomic
def offer(call: Call, quote: Quote, until: datetime, batch: Approval | None = None) -> Approval:
    """Hold something for a person to accept. It refuses as `allow` does.

    A batch's part is allowed by their yes. Any other offer then goes through the gate.
    """
    held = _new(call, quote, batch)
    held.kind, held.asks_consent, held.waiting_since = Kind.CONSENT, True, timezone.now()
    held.expires_at = min(until, quote.latest or until)
    history.add(held)
    signals.held.send(Approval, approval=held)
    if batch:
        _take_from(batch, held)
    lifecycle.announce(held, "consent.requested", Actor.agent(call.agent), batch=batch and batch.pk)
    return held


def accept(part: Approval, actor: Actor) -> None:
    """The person has said yes to a locked part. It never waited for a reviewer."""
    part.kind, part.outcome = Kind.REVIEW, Outcome.APPROVED
    part.decided_at, part.waiting_since = timezone.now(), None
    statements.save(part, "kind", "outcome", "consented", "decided_at", "waiting_since")
    lifecycle.announce(part, "approval.granted", actor)
    telemetry.allowed(part)


def _new(call: Call, quote: Quote, batch: Approval | None) -> Approval:
    rules, budget = policy.of(call.agent), lifecycle.lock_for_call(call.agent, quote.subject)
    for rival in history.replacing(budget, quote.replaces):
        if rival.is_pending or rival.is_unspent or rival.use in (Use.DONE, Use.UNKNOWN):
            raise Taken(f"{quote.subject} has another request for the same thing.")
    if budget.frozen:
        raise Rejected(f"A reviewer rejected an earlier request for {quote.subject}.")
    if quote.latest and quote.latest <= timezone.now():
        raise Unavailable(Closed.TOO_LATE.label)
    approval = gate.new(call, budget, quote)
    if denial := gate.deny(approval, Actor.agent(call.agent)):
        raise Unavailable(denial)
    policy_history.ensure_recorded(call.agent, rules)
    approval.policy_version, approval.limit = rules.version, rules.limit.amount
    if batch:
        approval.rule, approval.queue = PART, batch.queue
        approval.reason = f"A person approved {batch.subject}, of which this is a part."
    else:
        approval.rule, approval.reason = Kind.CONSENT, UNASKED
        approval.queue = rules.tool(call.tool).queue or rules.queue
    return approval


def _take_from(batch: Approval, part: Approval) -> None:
    if batch.use != Use.STARTED or batch.amount is None or batch.charged is None:
        raise NotAllowed("The batch is not approved, or is over.")
    left = batch.amount - batch.charged
    if part.amount is None or part.currency != batch.currency or part.amount > left:
        raise Unavailable("This would pass the total that was approved.")
    batch.charged += part.amount
    statements.save(batch, "charged")
