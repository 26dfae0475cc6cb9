"""Once staff have written to a traveller, what the traveller types goes to that case."""

from contextlib import suppress

from django.db import IntegrityError, transaction
from django.utils import timezone

from agent.models import Conversation
from approvals import statements
from approvals.actors import TRAVELLER
from approvals.desk import cases
from approvals.models import Case, Cause, Why
from rebooking.travel import AGENT


def receive(chat: Conversation) -> bool:
    """Tell staff of a new message, in its transaction. False if it is for the assistant."""
    awaiting = Case.objects.filter(agent=AGENT, subject=chat.subject, has_chat=True)
    found = list(awaiting.select_for_update().order_by("opened_at"))
    for each in found:
        case = _reopen(each, chat) if each.closed_at else each
        case.has_chat, case.unread_since = True, case.unread_since or timezone.now()
        case.save(update_fields=["has_chat", "unread_since"])
        cases.record("case.replied", case, TRAVELLER)
    return bool(found)


@statements.update
def stop_awaiting(ref: str) -> statements.Update:
    """The traveller has moved on, so a closed case's last words get no reply."""
    awaiting = Case.objects.filter(agent=AGENT, subject=ref, has_chat=True)
    return statements.Update(awaiting.exclude(closed_at=None), {"has_chat": False})


def _reopen(case: Case, chat: Conversation) -> Case:
    """Unclaimed, as whoever had it may have gone home. A newer open case takes its place."""
    row = Case.objects.filter(pk=case.pk)
    row.update(has_chat=False)
    with suppress(IntegrityError), transaction.atomic():
        row.update(closed_at=None, closed_by=None, claimed_by=None)
        cases.record("case.reopened", case, TRAVELLER)
    cause = Cause(why=Why.REPLIED, queue=case.causes.latest("pk").queue, conversation_id=chat.pk)
    return cases.add_cause(case.agent, case.subject, case.key, cause, TRAVELLER)
