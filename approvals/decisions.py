"""What people do with a request. The first answer wins, and none counts after the deadline."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from uuid import UUID

from django.db import transaction

from approvals import audit, batches, expiry, gate, lifecycle, policy, revisions
from approvals.actors import DECIDERS, Actor
from approvals.errors import AlreadyDecided, Conflict, DeadlinePassed, Forbidden, Invalid
from approvals.models import Approval, Budget, Kind, Outcome
from approvals.models.gate import PART, Closed
from approvals.quotes import Json, Quote
from approvals.validation import storable

NOTE_LENGTH = 2000
NOT_FIRST = (
    "Nothing was approved: yours is now the only approval that this still needs, so it would be "
    "carried out. Approve again if you mean that."
)
NOT_FINAL = "Nothing was approved: this needs two people, and yours would only be the first."


def approve(
    approval_id: UUID,
    *,
    actor: Actor,
    note: str = "",
    final: bool | None = None,
    seen: Json | None = None,
) -> Approval:
    """`final` is what the reviewer was promised: that this decides it, or is the first of two.

    `seen`, here and below, is what their page showed, for the audit log.
    """
    with _under_review(approval_id, actor, note) as approval:
        if denial := approval.denial:
            raise Forbidden(denial)
        actor.check_within_ceiling(approval)
        if approval.kind == Kind.QUESTION and not note.strip():
            raise Invalid("A question needs an answer: write it as the note.")
        if approval.first_approved_by_id == actor.user_id:
            raise Conflict("You have already approved this. It needs a second person.")
        if final is not None and final == approval.awaits_first_approval:
            raise Conflict(NOT_FINAL if final else NOT_FIRST)
        if approval.awaits_first_approval:
            approval.first_approved_by_id = actor.user_id
            approval.save(update_fields=["first_approved_by"])
            lifecycle.announce(approval, "approval.first_approved", actor, note, seen)
        else:
            lifecycle.close(approval, Outcome.APPROVED, actor, note, seen)
        return approval


def reject(
    approval_id: UUID, *, actor: Actor, note: str = "", seen: Json | None = None
) -> Approval:
    with _under_review(approval_id, actor, note) as approval:
        if not approval.is_advice:
            approval.budget.frozen = True
            approval.budget.save(update_fields=["frozen"])
        lifecycle.close(approval, Outcome.REJECTED, actor, note, seen)
        return approval


def edit(
    approval_id: UUID,
    arguments: Json,
    quote: Quote,
    *,
    actor: Actor,
    note: str = "",
    seen: Json | None = None,
) -> Approval:
    """Close the request as `modified`, and return the new one, which needs its own decision."""
    with _under_review(approval_id, actor, note) as approval:
        if quote.subject != approval.subject:
            raise Invalid(f"An edit must stay with {approval.subject}.")
        if arguments == approval.arguments:
            raise Invalid("These are the arguments that the request already has.")
        edited = revisions.proposed(approval, arguments, quote, "edited")
        if not (denial := gate.deny(edited, actor, "edit.denied")):
            if edited.amount is None and approval.amount is not None:
                raise Invalid("Those arguments have no price, so the request stays as it is.")
            lifecycle.close(approval, Outcome.MODIFIED, actor, note, seen)
            gate.route(edited, actor)
            return edited
    raise Invalid(f"{denial} The request stays as it is.")  # Once its audit entry has committed.


def extend(
    approval_id: UUID, *, actor: Actor, note: str = "", seen: Json | None = None
) -> Approval:
    """Add the policy's deadline once more, but never past the offer's last moment."""
    with _under_review(approval_id, actor, note) as approval:
        rules = policy.of(approval.agent)
        if approval.extensions >= rules.max_extensions:
            raise Conflict(f"A deadline can be extended only {rules.max_extensions} times.")
        assert approval.expires_at
        seconds = rules.tool(approval.tool).deadline_seconds or rules.deadline_seconds
        later = approval.expires_at + timedelta(seconds=seconds)
        later = min(later, approval.latest or later)
        if later == approval.expires_at:
            raise Conflict("The offer cannot be taken any later than this.")
        approval.expires_at = later
        approval.extensions += 1
        approval.save(update_fields=["expires_at", "extensions"])
        lifecycle.announce(approval, "approval.extended", actor, note, seen)
        return approval


def consent(approval_id: UUID, *, actor: Actor, note: str = "") -> Approval:
    """Record the yes of the person served. The caller checks that `actor` speaks for them."""
    with _pending(approval_id, note) as approval:
        if approval.kind != Kind.CONSENT:
            raise Conflict("The person it is for has already agreed to this.")
        approval.consented = True
        audit.record("consent.given", actor, approval, note=note)
        (batches.accept if approval.rule == PART else gate.route)(approval, actor)
        return approval


def withdraw(
    approval_id: UUID, *, actor: Actor, note: str = "", closed_as: Closed = Closed.TAKEN_BACK
) -> Approval:
    """The person served takes it back. The caller checks that `actor` speaks for them."""
    with _pending(approval_id, note) as approval:
        lifecycle.withdraw(approval, note, actor, closed_as)
        return approval


@transaction.atomic
def lift(agent: str, subject: str, *, actor: Actor, note: str = "") -> bool:
    """Let a subject spend by itself again after a rejection. False if none stood."""
    actor.require(*DECIDERS)
    check_note(note)
    frozen = Budget.objects.select_for_update().filter(agent=agent, subject=subject, frozen=True)
    if not (budget := frozen.first()):
        return False
    rejected = budget.approvals.filter(outcome=Outcome.REJECTED, kind=Kind.REVIEW)
    actor.check_may_decide(rejected.latest("decided_at"))
    budget.frozen = False
    budget.save(update_fields=["frozen"])
    audit.record("rejection.lifted", actor, agent=agent, subject=subject, note=note)
    return True


def check_note(note: str) -> None:
    if len(note) > NOTE_LENGTH:
        raise Invalid(f"A note can have at most {NOTE_LENGTH} characters.")
    if note != storable(note):
        raise Invalid("The note holds characters that are not text.")


@contextmanager
def _pending(approval_id: UUID, note: str, reviewer: Actor | None = None) -> Iterator[Approval]:
    check_note(note)
    try:
        with transaction.atomic():
            approval = lifecycle.lock(approval_id)
            if reviewer:
                reviewer.check_may_decide(approval)
            if not approval.is_pending:
                raise AlreadyDecided(approval)
            # The sweeper can run late, or not at all.
            if approval.is_overdue:
                raise DeadlinePassed
            yield approval
    except DeadlinePassed:
        expiry.expire(approval_id)
        raise


@contextmanager
def _under_review(approval_id: UUID, actor: Actor, note: str) -> Iterator[Approval]:
    with _pending(approval_id, note, reviewer=actor) as approval:
        if approval.kind == Kind.CONSENT:
            raise Conflict("The person it is for has not agreed to this yet.")
        yield approval
