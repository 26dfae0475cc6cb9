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
from mcp.server.mcpserver import MCPServer
from opentelemetry import context

from agent import telemetry
from agent.errors import Unreachable
from agent.llm.prompts import Tool
from agent.mcp.servers import ToolServer
from approvals.background import portal

logger = logging.getLogger(__name__)

# A short timeout for calls must still leave a command the time to start.
OPENING_SECONDS = 30
# A list of tools with more pages than this is taken to have no end.
PAGES = 200

_connections: dict[ToolServer, "Connection"] = {}


class Connection:
    def __init__(self, server: ToolServer) -> None:
        self.server = server
        self.list_has_end = True
        self._lock = threading.Lock()
        self._open: tuple[Future[None], Client] | None = None
        self._tools: dict[str, Tool] = {}
        self._failed_at = -math.inf
        self._is_suspect = False
        self._in_flight: set[Future[Any]] = set()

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
                self._tools = self.ask(partial(self._listed, opened[1]))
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

        close_old_connections()
        answer = portal.start(in_time if self.server.timeout_seconds else request)
        self._in_flight.add(answer)
        answer.add_done_callback(self._in_flight.discard)
        try:
            return answer.result()
        except Exception:
            self._is_suspect = not self.server.uses_allowances
            raise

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
            async with Client(
                target,
                auth=self.server.auth,
                keep_open_on_network_error=isinstance(target, str),
                # Its check knows only Python's patterns, and would turn a success into a doubt.
                validate_tool_results=False,
            ) as client:
                self._tools = await self._listed(client)
                opening.deadline = math.inf
                task_status.started(client)
                await anyio.sleep_forever()

    async def _listed(self, client: Client) -> dict[str, Tool]:
        """A list that goes round in circles, or never ends, counts for what it has given so far."""
        tools: dict[str, Tool] = {}
        is_outside = not self.server.uses_allowances
        cursors: list[str | None] = [None]
        while True:
            page = await client.list_tools(cursor=cursors[-1], cache_mode="bypass")
            # A server's annotations, such as readOnlyHint, are left behind: only the policy counts.
            for t in page.tools:
                tools[t.name] = Tool(t.name, t.description or "", t.input_schema, is_outside)
            if not page.next_cursor or page.next_cursor in cursors or len(cursors) == PAGES:
                self.list_has_end = not page.next_cursor
                return tools
            cursors.append(page.next_cursor)


def to(server: ToolServer) -> Connection:
    return _connections.get(server) or _connections.setdefault(server, Connection(server))


def _cause(error: BaseException) -> str:
    """Never the text of an HTTP error, which may hold an address with a secret in it."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) if isinstance(error, OSError) and error.errno else type(error).__qualname__
