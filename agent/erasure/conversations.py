"""Which conversations can be erased. Deleting one takes its runs, messages and tool calls."""

from collections.abc import Collection
from datetime import datetime
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from agent.models import Conversation, Message, Run


def about(agent: str, subjects: Collection[str]) -> QuerySet[Conversation]:
    return Conversation.objects.filter(agent=agent, subject__in=subjects)


def subjects(agent: str) -> set[str]:
    named = Conversation.objects.filter(agent=agent).exclude(subject="")
    return set(named.values_list("subject", flat=True).distinct())


def stand_in(conversation_id: UUID) -> str:
    """What the gate is told that a call is for, until its conversation has a subject."""
    return f"conversation {conversation_id}"


def lock(conversations: QuerySet[Conversation]) -> list[UUID]:
    return list(conversations.select_for_update().order_by("pk").values_list("pk", flat=True))


def active(agent: str, among: Collection[str], since: datetime) -> set[str]:
    return set(about(agent, among).filter(_has_news(since)).values_list("subject", flat=True))


def unfinished(agent: str, among: Collection[str]) -> set[str]:
    return set(about(agent, among).filter(_is_running()).values_list("subject", flat=True))


def abandoned(agent: str, before: datetime) -> QuerySet[Conversation]:
    """Those that never had a subject, and fell silent before then."""
    return about(agent, [""]).filter(~_has_news(before), ~_is_running())


def _has_news(since: datetime) -> Q:
    later = Message.objects.filter(conversation=OuterRef("pk"), at__gte=since)
    return Q(created_at__gte=since) | Q(Exists(later))


def _is_running() -> Exists:
    return Exists(Run.objects.filter(conversation=OuterRef("pk"), finished_at=None))
