"""One long-lived MCP client for each tool server, opened when needed and again when it has died."""

import logging
import math
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

import anyio
from anyio.abc import TaskStatus
from django.db import close_old_connections
from mcp import Client
from mcp.server.mcpserver import MCPServer
from opentelemetry import context

from agent import portal, telemetry
from agent.prompts import Tool
from agent.spec import ToolServer

logger = logging.getLogger(__name__)

# A short timeout for calls must still leave a command the time to start.
OPENING_SECONDS = 30

_connections: dict[ToolServer, "Connection"] = {}


class Unreachable(Exception):
    """Nothing was sent. Its text tells an operator where to look."""


class Connection:
    def __init__(self, server: ToolServer) -> None:
        self.server = server
        self._lock = threading.Lock()
        self._open: tuple[Future[None], Client] | None = None
        self._tools: dict[str, Tool] = {}
        self._failed_at = -math.inf
        self._is_suspect = False

    def tool(self, name: str) -> Tool | None:
        """As last listed, even if the server is down now."""
        if name not in self._tools:
            self.client(check=True)
        return self._tools.get(name)

    def client(self, *, check: bool = False) -> Client:
        """With `check`, or after a failure, one that has just been seen to answer."""
        if (opened := self._open) and not opened[0].done():
            if not (check or self._is_suspect):
                return opened[1]
            with suppress(Exception):
                self._tools = self.ask(partial(_listed, opened[1]))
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
        async def in_time() -> T:
            with anyio.fail_after(self.server.timeout_seconds):
                return await request()

        try:
            return portal.call(in_time if self.server.timeout_seconds else request)
        except Exception:
            self._is_suspect = not self.server.uses_allowances
            raise

    def close(self) -> None:
        if opened := self._open:
            self._open = None
            opened[0].cancel()

    def _reopen(self) -> None:
        self.close()
        # A client outlives the run that happened to open it, so it must not inherit that trace.
        outer = context.attach(context.Context())
        try:
            self._open, self._is_suspect = portal.get().start_task(self._hold), False
            portal.resources.callback(self._open[0].cancel)
        except Exception as error:
            self._failed_at = time.monotonic()
            program = getattr(self.server.target, "command", "its url")
            cause = f"{program}: {_cause(error)}"
            logger.warning("The tool server %s cannot be used: %s", self.server.name, cause)
        finally:
            context.detach(outer)

    async def _hold(self, *, task_status: TaskStatus[Client]) -> None:
        target = self.server.target
        if isinstance(target, MCPServer) and telemetry.time_tool_calls not in target.middleware:
            target.middleware.append(telemetry.time_tool_calls)
        with anyio.fail_after(max(OPENING_SECONDS, self.server.timeout_seconds or 0)) as opening:
            async with Client(target, auth=self.server.auth) as client:
                self._tools = await _listed(client)
                opening.deadline = math.inf
                task_status.started(client)
                await anyio.sleep_forever()


def to(server: ToolServer) -> Connection:
    return _connections.get(server) or _connections.setdefault(server, Connection(server))


async def _listed(client: Client) -> dict[str, Tool]:
    tools: dict[str, Tool] = {}
    cursor = None
    while True:
        page = await client.list_tools(cursor=cursor, cache_mode="bypass")
        # A server's annotations, such as readOnlyHint, are left behind: only the policy counts.
        tools |= {t.name: Tool(t.name, t.description or "", t.input_schema) for t in page.tools}
        if not (cursor := page.next_cursor):
            return tools


def _cause(error: BaseException) -> str:
    """Never the text of an HTTP error, which may hold an address with a secret in it."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) if isinstance(error, OSError) and error.errno else type(error).__qualname__
