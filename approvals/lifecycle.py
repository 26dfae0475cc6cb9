"""The steps that all changes to an approval share. Each runs under its budget's lock."""

from uuid import UUID

from django.utils import timezone

from approvals import audit, controls, signals, telemetry
from approvals.actors import Actor
from approvals.models import Approval, Budget, Kind, Outcome, Use


def lock(approval_id: UUID) -> Approval:
    """The approval, read after its subject's lock was won."""
    try:
        owner = Approval.objects.filter(pk=approval_id).values("budget_id")
        budget = Budget.objects.select_for_update().get(pk__in=owner)
    except Budget.DoesNotExist:
        raise Approval.DoesNotExist from None
    approval = Approval.objects.get(pk=approval_id)
    approval.budget = budget
    return approval


def announce(approval: Approval, action: str, actor: Actor, note: str = "", **data: object) -> None:
    audit.record(action, actor, approval, note=note, data=data)
    signals.changed.send(Approval, approval=approval, action=action, actor=actor)


def close(approval: Approval, outcome: Outcome, actor: Actor, note: str = "") -> None:
    """End a wait."""
    approval.outcome = outcome
    approval.decided_at = timezone.now()
    approval.decided_by_id = actor.user_id
    approval.note = note
    approval.save(update_fields=["outcome", "decided_at", "decided_by", "note"])
    if outcome != Outcome.APPROVED:
        signals.released.send(Approval, approval=approval)
    if approval.kind != Kind.CONSENT:
        telemetry.decided(approval)
    announce(approval, f"approval.{outcome}", actor, note)


def give_up(approval: Approval, why: str, actor: Actor, action: str = "call.failed") -> None:
    """End an allowance that certainly bought nothing, and give back its room."""
    approval.use = Use.FAILED
    approval.result = why
    approval.save(update_fields=["outcome", "use", "result"])
    if approval.cap_id and approval.amount:
        controls.reserve(approval.cap_id, -approval.amount)
    signals.released.send(Approval, approval=approval)
    announce(approval, action, actor, why)


def withdraw(approval: Approval, why: str, actor: Actor) -> None:
    """Take back a request, or an allowance that has not been started."""
    if approval.is_pending:
        close(approval, Outcome.WITHDRAWN, actor, why)
    else:
        approval.outcome = Outcome.WITHDRAWN
        give_up(approval, why, actor, "approval.withdrawn")
