"""The desk's socket, which also knows who has which request open."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple, cast
from uuid import UUID, uuid4

from channels.db import database_sync_to_async
from django.contrib.sessions.models import Session
from django.db.models import Exists, Q, QuerySet
from django.http import HttpRequest
from django.utils import timezone

from approvals import statements
from approvals.actors import DECIDERS, STAFF, Actor
from approvals.desk.live import hints
from approvals.desk.live.sockets import PageSocket
from approvals.models import Member, Presence
from approvals.people.users import USERNAME, User

RENEW_AFTER = timedelta(seconds=30)
# A server that died could not take its rows away.
STALE_AFTER = timedelta(seconds=75)


class DeskSocket(PageSocket):
    group = hints.DESK
    actor: Actor

    _user: User | None = None
    _presence_id: UUID | None = None
    _renewed_at: datetime | None = None

    def group_for(self, request: HttpRequest) -> str | None:
        # Django checks the session once. After that, one query finds whether it still stands.
        user = self._user = self._user or cast(User, request.user)
        key = request.session.session_key if user.is_authenticated else None
        members = _signed_in(user.pk, user.password, key, timezone.now()) if key else []
        if not members or not (actor := Actor.member(members[0])).has(*STAFF):
            return None
        self.actor = actor
        if actor.user_id and actor.has(*DECIDERS):
            self._stay(actor.user_id, self.scope["url_route"]["kwargs"].get("approval_id"))
        return self.group

    async def disconnect(self, code: int) -> None:
        await super().disconnect(code)
        await self._leave()

    def _stay(self, user_id: int, approval_id: UUID | None) -> None:
        now = timezone.now()
        if approval_id is None or (self._renewed_at and now < self._renewed_at + RENEW_AFTER):
            return
        is_new = self._presence_id is None
        self._presence_id, self._renewed_at = self._presence_id or uuid4(), now
        row = Presence(id=self._presence_id, approval_id=approval_id, user_id=user_id, seen_at=now)
        row.save(force_insert=is_new)
        if is_new:
            hints.changed()

    @database_sync_to_async
    def _leave(self) -> None:
        if self._presence_id:
            stale = Q(seen_at__lt=timezone.now() - STALE_AFTER)
            Presence.objects.filter(Q(pk=self._presence_id) | stale).delete()
            hints.changed()


@statements.query
def _signed_in(user_id: int, password: str, session_key: str, now: datetime) -> QuerySet[Member]:
    session = Session.objects.filter(pk=session_key, expire_date__gt=now)
    same = Member.objects.filter(pk=user_id, user__is_active=True, user__password=password)
    return same.filter(Exists(session))


class Viewer(NamedTuple):
    name: str
    user_id: int
    approval_id: UUID


def everyone() -> list[Viewer]:
    return sorted(map(Viewer._make, _seen_since(timezone.now() - STALE_AFTER)))


@statements.query
def _seen_since(moment: datetime) -> QuerySet[Presence, tuple[str, int, UUID]]:
    fresh = Presence.objects.filter(seen_at__gt=moment)
    return fresh.values_list(f"user__{USERNAME}", "user", "approval_id").distinct()


def others(viewers: Iterable[Viewer], actor: Actor) -> dict[UUID, list[str]]:
    """For each request, the names of the other people who have it open."""
    names = defaultdict(list)
    for viewer in viewers:
        if viewer.user_id != actor.user_id:
            names[viewer.approval_id].append(viewer.name)
    return names
