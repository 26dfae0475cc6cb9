"""Opening an MCP client, and listing its tools. Both run on the event loop."""

import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import anyio
import mcp_types
from mcp import Client, StdioServerParameters
from mcp.server.mcpserver import MCPServer
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from agent import telemetry
from agent.llm.prompts import Tool
from agent.mcp.servers import ToolServer

# A short timeout for calls must still leave a command the time to start.
OPENING_SECONDS = 30
# A list of tools with more pages than this is taken to have no end.
PAGES = 200


@dataclass(eq=False)
class Listing:
    tools: dict[str, Tool] = field(default_factory=dict)
    originals: dict[str, mcp_types.Tool] = field(default_factory=dict)
    """The same tools, with all that their server says of them."""
    has_end: bool = True
    asked_at: float = field(default_factory=time.monotonic)


@asynccontextmanager
async def opened(
    server: ToolServer, on_tools_changed: Callable[[], None] = lambda: None
) -> AsyncIterator[tuple[Client, Listing]]:
    async def on_message(message: object) -> None:
        if isinstance(message, mcp_types.ToolListChangedNotification):
            on_tools_changed()

    target = server.target
    if isinstance(target, MCPServer) and telemetry.time_tool_calls not in target.middleware:
        target.middleware.append(telemetry.time_tool_calls)
    with anyio.fail_after(max(OPENING_SECONDS, server.timeout_seconds or 0)) as opening:
        async with Client(
            target,
            auth=server.auth,
            message_handler=on_message,
            keep_open_on_network_error=isinstance(target, str),
            # Its check knows only Python's patterns, and would turn a success into a doubt.
            validate_tool_results=False,
        ) as client:
            listing = await list_tools(server, client)
            opening.deadline = math.inf
            yield client, listing


async def list_tools(server: ToolServer, client: Client) -> Listing:
    """A list that goes round in circles, or never ends, counts for what it has given so far."""
    listing = Listing()
    is_outside = not server.uses_allowances
    cursors: list[str | None] = [None]
    while True:
        page = await client.list_tools(cursor=cursors[-1], cache_mode="bypass")
        # A server's annotations, such as readOnlyHint, are left behind: only the policy counts.
        for t in page.tools:
            listing.tools[t.name] = Tool(t.name, t.description or "", t.input_schema, is_outside)
            listing.originals[t.name] = t
        if not page.next_cursor or page.next_cursor in cursors or len(cursors) == PAGES:
            listing.has_end = not page.next_cursor
            return listing
        cursors.append(page.next_cursor)


def announces_changes(server: ToolServer, client: Client) -> bool:
    """Whether word of a change to its tools is sure to come before its next answer.

    Over HTTP that word takes another stream, and later protocols send it only to subscribers.
    """
    tools = client.server_capabilities.tools
    is_piped = isinstance(server.target, StdioServerParameters)
    is_unasked = client.protocol_version not in MODERN_PROTOCOL_VERSIONS
    return bool(is_piped and is_unasked and tools and tools.list_changed)


def why_not_opened(server: ToolServer, error: BaseException) -> str:
    """Never the text of an HTTP error, which may hold an address with a secret in it."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    cause = str(error) if isinstance(error, OSError) and error.errno else type(error).__qualname__
    return f"{getattr(server.target, 'command', 'its url')}: {cause}"
