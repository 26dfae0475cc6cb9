"""Each connection is an open file, and a process that runs out cannot even open its database."""

import resource
from collections.abc import Sized
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from rebooking.serving import refusals

# For the database, tool servers, models and uploads.
RESERVED = 256
# Sockets and long polls stay for long, so they leave a part of the rest to other requests.
LASTING_SHARE = 0.75
WANTED = 1_048_576


def raise_limit() -> int:
    """As far as the system allows. Returns how many connections that leaves room for."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS may allow less than it says.
        soft = WANTED if hard == resource.RLIM_INFINITY else hard
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return max(limit - RESERVED, limit // 2)


@dataclass
class WithinLimit:
    """ASGI middleware. A page whose socket is refused polls, and the others try again."""

    app: Any
    connections: Sized
    room: int

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        used = len(self.connections) / self.room
        if used <= LASTING_SHARE or (used <= 1 and not _may_last(scope)):
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await refusals.busy(scope, receive, send)


def _may_last(scope: Any) -> bool:
    if scope["type"] == "websocket":
        return True
    is_decision = scope["path"].startswith("/approvals/")
    waits = b"prefer" in dict(scope["headers"]) or scope["path"].startswith("/v1/responses")
    return waits and not is_decision
