"""Opening, claiming and closing cases. A case is locked last: after its budget and its run."""

from contextlib import suppress
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from approvals import audit, decisions, presenters
from approvals.actors import DECIDERS, STAFF, Actor
from approvals.desk import news
from approvals.desk.live import hints
from approvals.errors import Conflict, Forbidden
from approvals.models import Approval, Budget, Case, Cause, Use, Why
from approvals.notifications import events


def visible(actor: Actor) -> QuerySet[Case]:
    actor.require(*STAFF)
    if actor.has_every_queue:
        return Case.objects.all()
    return Case.objects.filter(Exists(visible_causes(actor).filter(case=OuterRef("pk"))))


def visible_causes(actor: Actor) -> QuerySet[Cause]:
    """A cause is read by those who may read its queue's requests."""
    if actor.has_every_queue:
        return Cause.objects.all()
    return Cause.objects.filter(queue__in=actor.queues)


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
def close(case_id: UUID, *, actor: Actor, note: str = "", version: str | None) -> None:
    """The actor has dealt with their part, which also lifts their queue's rejection.

    Reasons that belong to other queues move to a new case, and their rejections stand.
    """
    decisions.check_note(note)
    case = _lock_with_budget(case_id, actor, version)
    own = visible_causes(actor).filter(case=case)
    if own.filter(approval__use=Use.UNKNOWN).exists():
        raise Conflict("First say whether the call with an unknown result was carried out.")
    others = list(case.causes.exclude(pk__in=own))
    if not any(cause.why == Why.REJECTED for cause in others):
        with suppress(Forbidden):
            decisions.lift(case.agent, case.subject, actor=actor, note=note)
    close_locked(case, actor, note)
    for cause in others:
        add_cause(case.agent, case.subject, case.key, cause, actor)


@transaction.atomic
def lift(case_id: UUID, *, actor: Actor, note: str = "", version: str | None) -> None:
    """Lift the rejection that outlasted a case."""
    case = _lock_with_budget(case_id, actor, version, even_if_closed=True)
    decisions.lift(case.agent, case.subject, actor=actor, note=note)


def _lock_with_budget(
    case_id: UUID, actor: Actor, version: str | None, *, even_if_closed: bool = False
) -> Case:
    case = visible(actor).get(pk=case_id)
    list(Budget.objects.select_for_update().filter(agent=case.agent, subject=case.subject))
    case = lock(case_id, actor, even_if_closed=even_if_closed)
    news.check(case, version)
    return case


def record(
    action: str, case: Case, actor: Actor, note: str = "", *, seen: object = None, **data: object
) -> None:
    about = {"case": case.pk, **data}
    audit.record(
        action, actor, agent=case.agent, subject=case.subject, note=note, seen=seen, data=about
    )
    events.on_case_changed(case, action)
    hints.changed(case.subject)


def open_about(approval: Approval, why: str, actor: Actor) -> None:
    cause = Cause(why=why, approval=approval, queue=approval.queue)
    add_cause(approval.agent, approval.subject, approval.subject, cause, actor)


def add_cause(agent: str, subject: str, key: str, cause: Cause, actor: Actor) -> Case:
    """To the subject's open case, or else to a new one. The same cause again adds nothing."""
    details = {"subject": subject, **presenters.of(agent).new_case(subject)._asdict()}
    cause.case, is_new = Case.objects.select_for_update().get_or_create(
        agent=agent, key=key, closed_at=None, defaults=details
    )
    same = {name: getattr(cause, name) for name in ("why", "approval", "run_id", "item", "trouble")}
    if is_new or not cause.case.causes.filter(**same).exists():
        cause.save()
        record("case.opened" if is_new else "case.added_to", cause.case, actor, why=cause.why)
    return cause.case


@transaction.atomic
def mark_read(
    case_id: UUID, *, actor: Actor, version: str | None, hands_back: bool = False
) -> None:
    """With `hands_back`, the agent answers the subject's messages again."""
    case = lock(case_id, actor)
    news.check(case, version)
    case.unread_since = None
    case.has_chat &= not hands_back
    case.save(update_fields=["has_chat", "unread_since"])
    if hands_back:
        earlier = Case.objects.filter(agent=case.agent, subject=case.subject, has_chat=True)
        earlier.update(has_chat=False)
    record("case.handed_back" if hands_back else "case.read", case, actor)


def lock(case_id: UUID, actor: Actor, *, even_if_closed: bool = False) -> Case:
    actor.require(*DECIDERS)
    case = visible(actor).select_for_update().get(pk=case_id)
    if case.closed_at and not even_if_closed:
        raise Conflict("This case is already closed.")
    return case


def close_locked(case: Case, actor: Actor, note: str) -> None:
    case.closed_at, case.closed_by_id = timezone.now(), actor.user_id
    # If staff had the last word, the subject's next message answers it.
    case.has_chat = case.has_chat and presenters.of(case.agent).staff_spoke_last(case)
    case.unread_since = None
    case.save(update_fields=["closed_at", "closed_by", "has_chat", "unread_since"])
    record("case.closed", case, actor, note)
