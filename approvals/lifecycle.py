"""The steps that all changes to an approval share. Each runs under its budget's lock."""

from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import QuerySet
from django.utils import timezone

from approvals import audit, controls, cursors, signals, statements, telemetry
from approvals.actors import Actor
from approvals.models import Approval, Budget, Kind, Outcome, Use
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
    [(pk, frozen, calls)] = cursors.run(
        connections[DEFAULT_DB_ALIAS],
        "INSERT INTO approvals_budget (agent, subject, frozen, calls) VALUES (%s, %s, false, 1) "
        "ON CONFLICT (agent, subject) DO UPDATE SET calls = approvals_budget.calls + 1 "
        "RETURNING id, frozen, calls",
        [agent, subject],
    ).fetchall()
    return Budget(pk, agent=agent, subject=subject, frozen=bool(frozen), calls=calls)


def history(budget: Budget) -> list[Approval]:
    """The subject's approvals. With only one call, there is none that bears on it."""
    return _approvals_of(budget.pk) if budget.calls > 1 else []


@statements.query
def _approvals_of(budget_id: int) -> QuerySet[Approval]:
    return Approval.objects.filter(budget=budget_id)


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
    statements.save(approval, "outcome", "decided_at", "decided_by", "note")
    if outcome != Outcome.APPROVED:
        signals.released.send(Approval, approval=approval)
    if approval.kind != Kind.CONSENT:
        telemetry.decided(approval)
    announce(approval, f"approval.{outcome}", actor, note, seen)


def give_up(approval: Approval, why: str, actor: Actor, action: str = "call.failed") -> None:
    """End an allowance that certainly bought nothing, and give back its room."""
    approval.use = Use.FAILED
    approval.result = why
    statements.save(approval, "outcome", "use", "result")
    if approval.cap_id and approval.amount:
        controls.reserve(approval.cap_id, -approval.amount)
    signals.released.send(Approval, approval=approval)
    announce(approval, action, actor, why)


def lose(approval: Approval, actor: Actor) -> None:
    """End a started call that may or may not have happened."""
    approval.use = Use.UNKNOWN
    statements.save(approval, "use")
    announce(approval, "call.unknown", actor)


def withdraw(approval: Approval, why: str, actor: Actor) -> None:
    """Take back a request, or an allowance that has not been started."""
    if approval.is_pending:
        close(approval, Outcome.WITHDRAWN, actor, why)
    else:
        approval.outcome = Outcome.WITHDRAWN
        give_up(approval, why, actor, "approval.withdrawn")
