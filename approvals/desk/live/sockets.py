"""The socket behind every live page. It says `changed`, or else `alive`."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from typing import Any, cast
from urllib.parse import urlsplit

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.contrib import auth
from django.contrib.auth.models import User
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest, QueryDict, parse_cookie
from django.urls import path
from django.utils.functional import SimpleLazyObject

from approvals.conf import settings
from approvals.desk.live import listeners

HEARTBEAT_SECONDS = 20


class PageSocket(AsyncWebsocketConsumer):
    """It admits nobody. Subclasses say who may listen, and to what."""

    settle_seconds = 0.01
    """The wait after a hint, since the next step of the same work often follows at once."""
    merge_seconds = 0.6
    """Hints that come faster than this are merged into one."""
    checks_heartbeats = True
    """Whether `group_for` is also asked before `alive`, which gives nothing away."""

    # The process subscribes to the channel layer once, in `listeners`, so a socket needs none.
    channel_layer_alias = "none"

    _group: str | None = None
    _hinted_at = 0.0
    _relay_task: asyncio.Task[None] | None = None

    @classmethod
    def at(cls, route: str) -> Any:
        """An entry for a `URLRouter`."""
        application: Any = cls.as_asgi()
        return path(route, application)

    def group_for(self, request: HttpRequest) -> str | None:
        """The group that this visitor may hear, if any. Asked again before any news.

        It runs on a thread, and `request` has `GET`, and a freshly read `session` and `user`.
        """
        return None

    def news(self, request: HttpRequest, since: float) -> str:
        """What to say of a change that was made before `since`, on the monotonic clock."""
        return "changed"

    async def connect(self) -> None:
        self._changed = asyncio.Event()
        self._headers = {
            name.decode("latin-1"): value.decode("latin-1") for name, value in self.scope["headers"]
        }
        self._group, seen = await self._admit()
        if self._group is None:
            await self.close()
            return
        self._relay_task = asyncio.create_task(self._relay(self._group, seen))

    async def disconnect(self, code: int) -> None:
        if self._relay_task:
            self._relay_task.cancel()

    async def _relay(self, group: str, seen: int) -> None:
        listeners.add(group, self._on_hint, seen)
        try:
            # If this fails, the page reconnects or says why it cannot.
            with suppress(Exception):
                await self.accept()
                while await self._say_next():
                    pass
        finally:
            listeners.remove(group, self._on_hint)
        with suppress(OSError, RuntimeError):  # The browser has closed it already.
            await self.close()

    def _on_hint(self) -> None:
        self._hinted_at = time.monotonic()
        self._changed.set()

    async def _say_next(self) -> bool:
        """Wait for a hint or the next heartbeat. False once the visitor may no longer listen."""
        since = None
        with suppress(TimeoutError):
            await asyncio.wait_for(self._changed.wait(), HEARTBEAT_SECONDS)
            await asyncio.sleep(self.settle_seconds)
            since = self._hinted_at
            self._changed.clear()
        words = await self._words_if_allowed(since) if since or self.checks_heartbeats else "alive"
        if words:
            await self.send(words)
            await asyncio.sleep(self.merge_seconds if since else 0)
        return bool(words)

    @database_sync_to_async
    def _admit(self) -> tuple[str | None, int]:
        group = self.group_for(self._request()) if self._is_from_our_page() else None
        return group, listeners.latest_entry() if group else 0

    def _is_from_our_page(self) -> bool:
        origin = self._headers.get("origin")
        return bool(origin) and (
            origin == settings.SITE_URL or urlsplit(origin).netloc == self._headers.get("host")
        )

    @database_sync_to_async
    def _words_if_allowed(self, since: float | None) -> str | None:
        request = self._request()
        if self.group_for(request) != self._group:
            return None
        return self.news(request, since) if since else "alive"

    def _request(self) -> HttpRequest:
        cookies = parse_cookie(self._headers.get("cookie", ""))
        request = HttpRequest()
        request.GET = QueryDict(self.scope["query_string"])
        request.COOKIES = cookies
        request.session = SessionStore(cookies.get(settings.SESSION_COOKIE_NAME))
        request.user = cast(User, SimpleLazyObject(partial(auth.get_user, request)))
        return request
