"""What runs add to the desk: transcripts, warnings from what was said, and editing."""

from typing import Any
from uuid import UUID

from django.db.models import Max, QuerySet

from agent import edits
from agent.models import Message, Speaker
from approvals.actors import Actor
from approvals.models import Approval
from approvals.presenters import Presenter
from approvals.quotes import Json


class RunPresenter(Presenter):
    def edit(
        self,
        approval: Approval,
        arguments: Json,
        actor: Actor,
        note: str = "",
        seen: Json | None = None,
    ) -> Approval:
        return edits.edit(approval.pk, arguments, actor=actor, note=note, seen=seen)

    def last_heard(self, case: Any) -> int:
        said = _messages_of(case).filter(speaker=Speaker.TRAVELLER)
        # An order placed from a case is stored as a message too, with both of these set.
        said = said.exclude(conversation__asks_consent=True, conversation__client__isnull=False)
        return said.aggregate(pk=Max("pk"))["pk"] or 0

    def staff_spoke_last(self, case: Any) -> bool:
        last = _messages_of(case).filter(speaker__in=[Speaker.STAFF, Speaker.TRAVELLER]).last()
        return bool(last and last.speaker == Speaker.STAFF)


def _messages_of(case: Any) -> QuerySet[Message]:
    if not case.subject:
        return Message.objects.filter(conversation=UUID(case.key))
    return Message.objects.filter(
        conversation__agent=case.agent, conversation__subject=case.subject
    )
