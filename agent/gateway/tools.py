"""A gateway's tools as their servers have them now, and the reads that pass straight through."""

import asyncio
import logging
import time
from dataclasses import dataclass
from functools import partial
from typing import cast
from uuid import uuid4

from mcp import Client
from mcp.shared.dispatcher import ProgressFnT
from mcp_types import CallToolResult, RequestParamsMeta, Tool

from agent import telemetry
from agent.errors import Unreachable
from agent.gateway import changes, threads
from agent.gateway.changes import Change
from agent.mcp import connections, toolbox
from agent.mcp.clients import Listing
from agent.mcp.servers import ToolServer
from agent.mcp.toolbox import Connected
from agent.spec import AgentSpec
from approvals import policy
from approvals.quotes import Json
from approvals.telemetry import carry

logger = logging.getLogger(__name__)

# Listing a server's tools costs more than most reads do, so reads share a list for this long.
LISTED_SECONDS = 1

_unchanged_in: dict[tuple[ToolServer, str], Listing] = {}
"""For each tool, the latest list in which it was found as accepted."""


@dataclass(frozen=True)
class Current:
    connected: Connected
    change: Change | None


def server_of(spec: AgentSpec, name: str) -> ToolServer:
    for server in spec.servers:
        if name in spec.tools and name in (server.tools or ()):
            return server
    raise Unreachable(f"{name} is no longer among this agent's tools")


def current(spec: AgentSpec, name: str) -> Current:
    """Ask the tool's server for it afresh. Raises `Unreachable`."""
    server = server_of(spec, name)
    listing = connections.to(server).confirm(time.monotonic() - LISTED_SECONDS)
    tool = toolbox.find([server], name).tool
    if name not in listing.originals:  # It has appeared between the two lists.
        listing = connections.to(server).listing
    return Current(Connected(tool, server, is_checked=True), _change(spec, server, listing, name))


def _declared(spec: AgentSpec, server: ToolServer, listing: Listing) -> list[Tool]:
    its_own = (name for name in spec.tools if name in (server.tools or ()))
    return [listing.originals[name] for name in its_own if name in listing.originals]


def _change(spec: AgentSpec, server: ToolServer, listing: Listing, name: str) -> Change | None:
    change = changes.find(spec.name, listing.originals[name], _declared(spec, server, listing))
    if not change:
        _unchanged_in[server, name] = listing
    return change


def shown(spec: AgentSpec, server: ToolServer) -> list[Tool]:
    """A server's declared tools. While it is down, as it last listed them."""
    try:
        listing = connections.to(server).confirm(time.monotonic())
    except Unreachable:
        if not (listing := connections.to(server).listing).originals:
            raise
    declared = _declared(spec, server, listing)
    for name in sorted({*spec.tools} & (server.tools or set()) - listing.originals.keys()):
        logger.warning("The tool server %s offers no tool named %s", server.name, name)
    return [
        change.as_accepted(tool)
        if (change := _change(spec, server, listing, tool.name))
        # Whether a call becomes a task is for the gateway to say.
        else tool.model_copy(update={"execution": None})
        for tool in declared
    ]


async def client_for_read(spec: AgentSpec, name: str) -> Client | None:
    """None if the call must go through the gate: it is no free read, or its tool has changed."""
    if not policy.of(spec.name).is_free(name):
        return None
    server = server_of(spec, name)
    connection = connections.to(server)
    is_unchanged = _unchanged_in.get((server, name)) is connection.listing
    if is_unchanged and (client := connection.ready(time.monotonic() - LISTED_SECONDS)):
        return client
    return await threads.reach_server(
        lambda: None if current(spec, name).change else connection.client()
    )


async def read(
    spec: AgentSpec, client: Client, name: str, arguments: Json, on_progress: ProgressFnT | None
) -> CallToolResult:
    with telemetry.execute_tool(name, uuid4(), client.protocol_version) as answered_with_error:
        meta = cast(RequestParamsMeta, carry())
        call = partial(client.call_tool, name, arguments, progress_callback=on_progress, meta=meta)
        result = await asyncio.wrap_future(connections.to(server_of(spec, name)).start(call))
        if result.is_error:
            answered_with_error()
    return result
