"""Once staff have written to a traveller, what the traveller types goes to that case."""

from contextlib import suppress
from uuid import UUID

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from agent.models import Conversation
from approvals.actors import TRAVELLER, Actor
from approvals.desk import cases, news
from approvals.desk.models import Case, Cause, Why
from rebooking.travel import AGENT


def _awaiting(ref: str) -> QuerySet[Case]:
    """The cases, open or closed, that the traveller's next message would answer."""
    return Case.objects.filter(agent=AGENT, subject=ref, has_chat=True)


def receive(chat: Conversation) -> bool:
    """Tell staff of a new message, in its transaction. False if it is for the assistant."""
    found = list(_awaiting(chat.subject).select_for_update().order_by("opened_at"))
    for each in found:
        case = _reopen(each, chat) if each.closed_at else each
        case.has_chat, case.unread_since = True, case.unread_since or timezone.now()
        case.save(update_fields=["has_chat", "unread_since"])
        cases.record("case.replied", case, TRAVELLER)
    return bool(found)


def stop_awaiting(ref: str) -> None:
    """The traveller has moved on, so a closed case's last words get no reply."""
    _awaiting(ref).exclude(closed_at=None).update(has_chat=False)


@transaction.atomic
def mark_read(
    case_id: UUID, *, actor: Actor, version: str | None, hands_back: bool = False
) -> None:
    """With `hands_back`, the assistant answers the traveller again."""
    case = cases.lock(case_id, actor)
    news.check(case, version)
    case.unread_since = None
    case.has_chat &= not hands_back
    case.save(update_fields=["has_chat", "unread_since"])
    if hands_back:
        stop_awaiting(case.subject)
    cases.record("case.handed_back" if hands_back else "case.read", case, actor)


def _reopen(case: Case, chat: Conversation) -> Case:
    """Unclaimed, as whoever had it may have gone home. A newer open case takes its place."""
    row = Case.objects.filter(pk=case.pk)
    row.update(has_chat=False)
    with suppress(IntegrityError), transaction.atomic():
        row.update(closed_at=None, closed_by=None, claimed_by=None)
        cases.record("case.reopened", case, TRAVELLER)
    cause = Cause(why=Why.REPLIED, queue=case.causes.latest("pk").queue, conversation=chat)
    return cases.add_cause(case.agent, case.subject, case.key, cause, TRAVELLER)
