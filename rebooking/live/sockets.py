"""The socket behind every live page. It only ever says `changed` or `alive`."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any, cast
from urllib.parse import urlsplit

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest, QueryDict, parse_cookie
from django.utils.functional import SimpleLazyObject

from rebooking.live import hints

HEARTBEAT_SECONDS = 20


class PageSocket(AsyncWebsocketConsumer):
    """It admits nobody. Subclasses say who may listen, and to what."""

    merge_seconds = 0.6
    """Hints that come faster than this are merged into one."""

    _group: str | None = None
    _relay_task: asyncio.Task[None] | None = None

    def group_for(self, request: HttpRequest) -> str | None:
        """The group that this visitor may hear, if any. Asked again before every message.

        It runs on a thread, and `request` has `GET`, and a freshly read `session` and `user`.
        """
        return None

    async def connect(self) -> None:
        self._changed = asyncio.Event()
        self._headers = {
            name.decode("latin-1"): value.decode("latin-1") for name, value in self.scope["headers"]
        }
        self._group = await self._allowed_group() if self._is_from_our_page() else None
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

    async def hint(self, message: dict[str, Any]) -> None:
        self._changed.set()

    async def _relay(self) -> None:
        # If this fails, the page reconnects or says why it cannot.
        with suppress(Exception):
            while True:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.wait(), HEARTBEAT_SECONDS)
                word = "changed" if self._changed.is_set() else "alive"
                self._changed.clear()
                if await self._allowed_group() != self._group:
                    break
                await self._join()  # A layer forgets its members after a time.
                await self.send(word)
                await asyncio.sleep(self.merge_seconds)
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
    def _allowed_group(self) -> str | None:
        cookies = parse_cookie(self._headers.get("cookie", ""))
        request = HttpRequest()
        request.GET = QueryDict(self.scope["query_string"])
        request.COOKIES = cookies
        request.session = SessionStore(cookies.get(settings.SESSION_COOKIE_NAME))
        request.user = cast(User, SimpleLazyObject(partial(auth.get_user, request)))
        return self.group_for(request)
