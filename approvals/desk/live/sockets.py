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
from django.utils.functional import SimpleLazyObject

from approvals.conf import settings
from approvals.desk.live import hints

HEARTBEAT_SECONDS = 20


class PageSocket(AsyncWebsocketConsumer):
    """It admits nobody. Subclasses say who may listen, and to what."""

    merge_seconds = 0.6
    """Hints that come faster than this are merged into one."""

    _group: str | None = None
    _hinted_at = 0.0
    _relay_task: asyncio.Task[None] | None = None

    def group_for(self, request: HttpRequest) -> str | None:
        """The group that this visitor may hear, if any. Asked again before every message.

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
        if self._is_from_our_page():
            self._group = await database_sync_to_async(self.group_for)(self._request())
        if self._group is None:
            await self.close()
            return
        self.groups = [self._group, hints.EVERYONE]
        await self._join()
        await self.accept()
        self._relay_task = asyncio.create_task(self._relay())

    async def disconnect(self, code: int) -> None:
        if self._relay_task:
            self._relay_task.cancel()

    async def dispatch(self, message: dict[str, Any]) -> None:
        # Channels would first visit the database's thread, which a hint has no need of.
        if message["type"] != "hint":
            await super().dispatch(message)
            return
        self._hinted_at = time.monotonic()
        self._changed.set()

    async def _relay(self) -> None:
        # If this fails, the page reconnects or says why it cannot.
        with suppress(Exception):
            while True:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.wait(), HEARTBEAT_SECONDS)
                since = self._hinted_at if self._changed.is_set() else None
                self._changed.clear()
                if not (words := await self._words_if_allowed(since)):
                    break
                await self._join()  # A layer forgets its members after a time.
                await self.send(words)
                await asyncio.sleep(self.merge_seconds if since else 0)
        with suppress(OSError, RuntimeError):  # The browser has closed it already.
            await self.close()

    async def _join(self) -> None:
        for group in self.groups:
            await self.channel_layer.group_add(group, self.channel_name)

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
