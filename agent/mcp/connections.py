"""One long-lived MCP client for each tool server, opened when needed and again when it has died."""

import logging
import math
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from typing import Any

import anyio
from anyio.abc import TaskStatus
from django.db import close_old_connections
from mcp import Client
from opentelemetry import context

from agent.errors import Unreachable
from agent.llm.prompts import Tool
from agent.mcp import clients
from agent.mcp.servers import ToolServer
from approvals.background import portal

logger = logging.getLogger(__name__)

_connections: dict[ToolServer, "Connection"] = {}


class Connection:
    def __init__(self, server: ToolServer) -> None:
        self.server = server
        self._lock = threading.Lock()
        self._open: tuple[Future[None], Client] | None = None
        self.listing = clients.Listing()
        self._failed_at = self._changed_at = -math.inf
        self._is_suspect = False
        self._in_flight: set[Future[Any]] = set()

    def ready(self, listed_since: float) -> Client | None:
        """The client, if it is open and its list of tools is that recent. This never waits."""
        opened, is_recent = self._open, self.listing.asked_at > max(listed_since, self._changed_at)
        is_sound = opened and not opened[0].done() and not self._is_suspect
        return opened[1] if opened and is_sound and is_recent else None

    def confirm(self, listed_since: float) -> clients.Listing:
        """Its tools as they are now. Where it can, a cheap ping stands in for a new list."""
        if (client := self.ready(listed_since)) and clients.announces_changes(self.server, client):
            with suppress(Exception):
                self.ask(client.session.send_ping)
                if self.ready(listed_since):
                    return self.listing
        self.client(check=True)
        return self.listing

    def tool(self, name: str) -> Tool | None:
        """As last listed, even if the server is down now."""
        if name not in self.listing.tools:
            self.client(check=True)
        return self.listing.tools.get(name)

    def client(self, *, check: bool = False) -> Client:
        """With `check`, or after a failure, one that has just been seen to answer."""
        if (opened := self._open) and not opened[0].done():
            if not (check or self._is_suspect):
                return opened[1]
            with suppress(Exception):
                self.listing = self.ask(partial(clients.list_tools, self.server, opened[1]))
                self._is_suspect = False
                return opened[1]
        asked_at = time.monotonic()
        close_old_connections()
        with self._lock:
            # Whoever waited here for another's attempt shares its result.
            if self._open is opened and self._failed_at < asked_at:
                self._reopen()
            if not self._open:
                raise Unreachable(f"the tool server {self.server.name} is not answering")
            return self._open[1]

    def ask[T](self, request: Callable[[], Coroutine[Any, Any, T]]) -> T:
        close_old_connections()
        return self.start(request).result()

    def start[T](self, request: Callable[[], Coroutine[Any, Any, T]]) -> Future[T]:
        async def in_time() -> T:
            try:
                with anyio.fail_after(self.server.timeout_seconds):
                    return await request()
            except Exception:
                self._is_suspect = not self.server.uses_allowances
                raise

        answer = portal.start(in_time if self.server.timeout_seconds else request)
        self._in_flight.add(answer)
        answer.add_done_callback(self._in_flight.discard)
        return answer

    def close(self) -> None:
        """Calls in flight get their answers first, or each would become unknown."""
        if not (opened := self._open):
            return
        self._open, in_flight = None, self._in_flight.copy()

        def close_when_idle() -> None:
            wait(in_flight)
            opened[0].cancel()

        threading.Thread(target=close_when_idle, daemon=True).start()

    def _reopen(self) -> None:
        self.close()
        # A client outlives the run that happened to open it, so it must not inherit that trace.
        outer = context.attach(context.Context())
        try:
            self._open, self._is_suspect = portal.get().start_task(self._hold), False
            portal.resources.callback(self._open[0].cancel)
        except Exception as error:
            self._failed_at = time.monotonic()
            cause = clients.why_not_opened(self.server, error)
            logger.warning("The tool server %s cannot be used: %s", self.server.name, cause)
        finally:
            context.detach(outer)

    async def _hold(self, *, task_status: TaskStatus[Client]) -> None:
        async with clients.opened(self.server, self._note_change) as (client, self.listing):
            task_status.started(client)
            await anyio.sleep_forever()

    def _note_change(self) -> None:
        self._changed_at = time.monotonic()


def to(server: ToolServer) -> Connection:
    return _connections.get(server) or _connections.setdefault(server, Connection(server))
