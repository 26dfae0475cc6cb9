"""The desk's socket, which also knows who has which request open."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from uuid import UUID, uuid4

from channels.db import database_sync_to_async
from django.db.models import Q
from django.http import HttpRequest
from django.utils import timezone

from approvals.actors import DECIDERS, STAFF, Actor
from rebooking.desk.models import Presence
from rebooking.live import hints
from rebooking.live.sockets import PageSocket

RENEW_AFTER = timedelta(seconds=30)
# A server that died could not take its rows away.
STALE_AFTER = timedelta(seconds=75)


class DeskSocket(PageSocket):
    _presence_id: UUID | None = None
    _renewed_at: datetime | None = None

    def group_for(self, request: HttpRequest) -> str | None:
        actor = Actor.signed_in(request)
        if not actor.has(*STAFF):
            return None
        if actor.user_id and actor.has(*DECIDERS):
            self._stay(actor.user_id, self.scope["url_route"]["kwargs"].get("approval_id"))
        return hints.DESK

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


def others_on(approval_ids: Iterable[UUID], actor: Actor) -> dict[UUID, list[str]]:
    """For each request, the names of the other people who have it open."""
    fresh = Presence.objects.filter(seen_at__gt=timezone.now() - STALE_AFTER)
    others = fresh.filter(approval_id__in=approval_ids).exclude(user=actor.user_id)
    names = defaultdict(list)
    for approval_id, name in sorted(set(others.values_list("approval_id", "user__username"))):
        names[approval_id].append(name)
    return names
