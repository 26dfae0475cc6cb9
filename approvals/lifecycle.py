"""The steps that all changes to an approval share. Each runs under its budget's lock."""

from decimal import Decimal
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from approvals import audit, controls, signals, spending, statements, telemetry
from approvals.actors import Actor
from approvals.models import Approval, Budget, Kind, Outcome, Use
from approvals.models.gate import EVER, Closed
from approvals.quotes import Json


def lock(approval_id: UUID) -> Approval:
    """The approval, read after its subject's lock was won."""
    if not (budgets := _lock_budget_of(approval_id)):
        raise Approval.DoesNotExist
    [approval] = _approval(approval_id)
    approval.budget = budgets[0]
    return approval


def lock_for_call(agent: str, subject: str) -> Budget:
    """The subject's budget, made if need be, with one more call counted."""
    [budget] = Budget.objects.raw(
        "INSERT INTO approvals_budget (agent, subject, frozen, calls, spent, counted_from) "
        "VALUES (%s, %s, false, 1, 0, %s) "
        "ON CONFLICT (agent, subject) DO UPDATE SET calls = approvals_budget.calls + 1 "
        "RETURNING id, agent, subject, frozen, calls, spent, counted_from",
        [agent, subject, EVER],
    )
    return budget


@statements.query
def _lock_budget_of(approval_id: UUID) -> QuerySet[Budget]:
    owner = Approval.objects.filter(pk=approval_id).values("budget_id")
    return Budget.objects.select_for_update().filter(pk__in=owner)


@statements.query
def _approval(approval_id: UUID) -> QuerySet[Approval]:
    return Approval.objects.filter(pk=approval_id)


def announce(
    approval: Approval,
    action: str,
    actor: Actor,
    note: str = "",
    seen: Json | None = None,
    **data: object,
) -> None:
    audit.record(action, actor, approval, note=note, data={**data, "seen": seen} if seen else data)
    signals.changed.send(Approval, approval=approval, action=action, actor=actor)


def close(
    approval: Approval, outcome: Outcome, actor: Actor, note: str = "", seen: Json | None = None
) -> None:
    """End a wait."""
    approval.outcome = outcome
    approval.decided_at = timezone.now()
    approval.decided_by_id = actor.user_id
    approval.note = note
    statements.save(approval, "outcome", "decided_at", "decided_by", "note", "closed_as")
    if outcome != Outcome.APPROVED:
        signals.released.send(Approval, approval=approval)
    if approval.run_id is None:
        signals.answered.send(Approval, approval=approval)
    if approval.kind != Kind.CONSENT:
        telemetry.decided(approval)
    announce(approval, f"approval.{outcome}", actor, note, seen)


def give_up(
    approval: Approval, closed_as: Closed, actor: Actor, why: str = "", action: str = "call.failed"
) -> None:
    """End an allowance that certainly bought nothing. It no longer counts to the limit or cap."""
    approval.use, approval.closed_as = Use.FAILED, closed_as
    approval.result = why or closed_as.label
    spending.count(approval, Decimal(0))
    statements.save(approval, "outcome", "use", "result", "counted", "closed_as")
    if approval.cap_id and approval.amount:
        controls.reserve(approval.cap_id, -approval.amount)
    signals.released.send(Approval, approval=approval)
    announce(approval, action, actor, approval.result)


def lose(approval: Approval, actor: Actor) -> None:
    """End a started call that may or may not have happened."""
    approval.use = Use.UNKNOWN
    statements.save(approval, "use")
    announce(approval, "call.unknown", actor)


def withdraw(
    approval: Approval, why: str, actor: Actor, closed_as: Closed = Closed.TAKEN_BACK
) -> None:
    """Take back a request, or an allowance that has not been started."""
    if approval.is_pending:
        approval.closed_as = closed_as
        close(approval, Outcome.WITHDRAWN, actor, why)
    else:
        approval.outcome = Outcome.WITHDRAWN
        give_up(approval, closed_as, actor, why, "approval.withdrawn")
