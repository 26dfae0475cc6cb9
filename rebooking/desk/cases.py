"""Opening, claiming and closing cases. A case is locked last: after its budget and its run."""

from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from agent.models import Conversation, Run, State
from approvals import audit, decisions, policy, statements
from approvals.actors import DECIDERS, STAFF, TRAVELLER, Actor
from approvals.errors import Conflict
from approvals.models import Approval, Outcome, Role, Use
from rebooking.desk.models import Case, Cause, Why
from rebooking.live import hints
from rebooking.travel import AGENT, names, trips
from rebooking.travel.models import Booking
from rebooking.travel.trips import Trip


def visible(actor: Actor) -> QuerySet[Case]:
    actor.require(*STAFF)
    if actor.has(Role.SUPERVISOR, Role.AUDITOR):
        return Case.objects.all()
    theirs = Cause.objects.filter(case=OuterRef("pk"), queue__in=actor.queues)
    return Case.objects.filter(Exists(theirs))


def trip_of(agent: str, subject: str) -> Trip | None:
    """None unless the subject is a booking."""
    try:
        return trips.load(subject) if agent == AGENT and subject else None
    except Booking.DoesNotExist:
        return None


@transaction.atomic
def ask_for_person(conversation: Conversation, *, actor: Actor = TRAVELLER) -> Case:
    """The traveller of a saved conversation wants a person. Asking again adds nothing."""
    return _open_about(conversation, Cause(why=Why.ASKED), actor)


@transaction.atomic
def claim(case_id: UUID, *, actor: Actor, holder_id: int | None = None) -> None:
    """Take a case, from nobody or from the `holder_id` that the actor saw on it."""
    case = lock(case_id, actor)
    if case.claimed_by and case.claimed_by_id not in (holder_id, actor.user_id):
        raise Conflict(f"{case.claimed_by} claimed this case first.")
    case.claimed_by_id = actor.user_id
    case.save(update_fields=["claimed_by"])
    record("case.claimed", case, actor)


@transaction.atomic
def release(case_id: UUID, *, actor: Actor) -> None:
    case = lock(case_id, actor)
    if case.claimed_by_id != actor.user_id:
        raise Conflict("This case is not yours to give back.")
    case.claimed_by = None
    case.save(update_fields=["claimed_by"])
    record("case.released", case, actor)


@transaction.atomic
def close(case_id: UUID, *, actor: Actor, note: str = "") -> None:
    """A person has dealt with it, which also lifts any rejection of its subject."""
    case = visible(actor).get(pk=case_id)
    decisions.lift(case.agent, case.subject, actor=actor, note=note)
    case = lock(case_id, actor)
    if case.causes.filter(approval__use=Use.UNKNOWN).exists():
        raise Conflict("First say whether the call with an unknown result was carried out.")
    _close(case, actor, note)


def record(action: str, case: Case, actor: Actor, note: str = "", **data: object) -> None:
    audit.record(action, actor, subject=case.subject, note=note, data={"case": case.pk, **data})
    hints.changed(case.subject)


def on_approval_changed(approval: Approval, action: str, actor: Actor, **_: object) -> None:
    if why := _why(approval, action):
        cause = Cause(why=why, approval=approval, queue=approval.queue)
        _open(approval.agent, approval.subject, approval.subject, cause, actor)
    elif action == "call.done" and (approval.agent, approval.tool) == (AGENT, "rebook"):
        # The purchase's transaction is still open, so the new legs are there to be read.
        for case in _lock_open(approval.subject):
            if not _outlasts_rebooking(case):
                _close(case, actor, "The traveller was rebooked.")


@statements.query
def _lock_open(ref: str) -> QuerySet[Case]:
    return Case.objects.select_for_update().filter(agent=AGENT, key=ref, closed_at=None)


def on_run_changed(run: Run, **_: object) -> None:
    if run.state == State.FAILED:
        actor = Actor.agent(run.conversation.agent)
        _open_about(run.conversation, Cause(why=Why.FAILED, run=run), actor)


def on_person_asked(run: Run, **_: object) -> None:
    ask_for_person(run.conversation)


def _why(approval: Approval, action: str) -> Why | None:
    if action == "call.done" and approval.rule == "afterwards":
        return Why.AFTERWARDS
    if action == "approval.rejected" and approval.is_advice:
        return None  # The agent carries on with that answer.
    if action == "call.failed" and approval.outcome == Outcome.APPROVED:
        return Why.GONE
    return {
        "approval.rejected": Why.REJECTED,
        "approval.expired": Why.EXPIRED,
        "call.unknown": Why.UNKNOWN,
    }.get(action)


def _outlasts_rebooking(case: Case) -> bool:
    to_check = Q(why=Why.AFTERWARDS) | Q(approval__use=Use.UNKNOWN)
    return case.causes.filter(to_check).exists() or bool(trips.load(case.subject).disrupted)


def _open_about(conversation: Conversation, cause: Cause, actor: Actor) -> Case:
    cause.conversation, cause.queue = conversation, policy.of(conversation.agent).queue
    key = conversation.subject or str(conversation.pk)
    return _open(conversation.agent, conversation.subject, key, cause, actor)


def _open(agent: str, subject: str, key: str, cause: Cause, actor: Actor) -> Case:
    details = {"subject": subject, **_traveller(agent, subject)}
    cause.case, is_new = Case.objects.select_for_update().get_or_create(
        agent=agent, key=key, closed_at=None, defaults=details
    )
    same = {"why": cause.why, "approval": cause.approval, "run": cause.run}
    if is_new or not cause.case.causes.filter(**same).exists():
        cause.save()
        record("case.opened" if is_new else "case.added_to", cause.case, actor, why=cause.why)
    return cause.case


def _traveller(agent: str, subject: str) -> dict[str, Any]:
    if not (trip := trip_of(agent, subject)):
        return {}
    found: dict[str, Any] = {"spellings": names.searchable(trip.booking.name)}
    if trip.to_rebook:
        flight = trip.to_rebook.remaining[0].flight
        found |= {"departs": flight.departs, "airport": flight.origin}
    return found


def lock(case_id: UUID, actor: Actor, *, even_if_closed: bool = False) -> Case:
    actor.require(*DECIDERS)
    case = visible(actor).select_for_update().get(pk=case_id)
    if case.closed_at and not even_if_closed:
        raise Conflict("This case is already closed.")
    return case


def _close(case: Case, actor: Actor, note: str) -> None:
    case.closed_at, case.closed_by_id = timezone.now(), actor.user_id
    case.save(update_fields=["closed_at", "closed_by"])
    record("case.closed", case, actor, note)
