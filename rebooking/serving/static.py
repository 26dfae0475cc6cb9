"""Static files are served from where they lie, and never wait in line."""

from typing import Any

from django.conf import settings
from django.contrib.staticfiles import finders
from servestatic import ServeStaticASGI

ASKS_FOR_LESS = {b"range", b"if-none-match", b"if-modified-since"}


class StaticFiles:
    """ASGI middleware. ServeStatic starts a thread for each file sent, so its answers are kept."""

    def __init__(self, app: Any) -> None:
        self.app = ServeStaticASGI(app)
        found = (storage for finder in finders.get_finders() for _, storage in finder.list([]))
        for root in {str(storage.location) for storage in found}:
            self.app.add_files(root, prefix=settings.STATIC_URL)
        self._answers: dict[str, list[Any]] = {}

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        is_file = scope["method"] == "GET" and scope["path"] in self.app.files
        if not is_file or ASKS_FOR_LESS & dict(scope["headers"]).keys():
            await self.app(scope, receive, send)
            return
        for message in self._answers.get(scope["path"]) or await self._read(scope, receive):
            await send(message)

    async def _read(self, scope: Any, receive: Any) -> list[Any]:
        messages = []

        async def keep(message: Any) -> None:
            messages.append(message)

        await self.app({**scope, "headers": []}, receive, keep)
        return self._answers.setdefault(scope["path"], messages)
