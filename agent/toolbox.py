"""An agent's tools, behind MCP clients that live as long as the process."""

import threading
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, cast
from uuid import UUID

from django.db import OperationalError
from mcp import Client, MCPError
from mcp_types import RequestParamsMeta, TextContent
from opentelemetry import context

from agent import outages, portal, telemetry
from agent.prompts import Tool
from agent.spec import AgentSpec, ToolServer
from approvals.allowances import META_KEY
from approvals.quotes import Json
from approvals.telemetry import carry

_lock = threading.Lock()


@dataclass(frozen=True)
class Result:
    text: str
    is_error: bool


@dataclass(frozen=True)
class Connected:
    """A tool, and the way to it."""

    tool: Tool
    server: ToolServer
    client: Client

    def call(self, call_id: UUID, arguments: Json, allowance_id: UUID | None = None) -> Result:
        protocol = self.client.protocol_version
        with telemetry.execute_tool(self.tool.name, call_id, protocol) as answered_with_error:
            meta: dict[str, Any] = carry()
            if allowance_id:
                meta[META_KEY] = str(allowance_id)
            send = partial(self.client.call_tool, meta=cast(RequestParamsMeta, meta))
            try:
                answer = portal.call(partial(send, self.tool.name, arguments))
            except MCPError as error:
                if self.server.uses_allowances and error.code == outages.TOOL_ERROR_CODE:
                    raise OperationalError(error.message) from error
                raise
            if answer.is_error:
                answered_with_error()
        text = "\n".join(part.text for part in answer.content if isinstance(part, TextContent))
        return Result(text, answer.is_error)


def of(spec: AgentSpec) -> dict[str, Connected]:
    with _lock:
        return _connect(spec)


@cache
def _connect(spec: AgentSpec) -> dict[str, Connected]:
    # A client outlives the run that happened to open it, so it must not inherit that run's trace.
    outer = context.attach(context.Context())
    try:
        found = {}
        for server in spec.servers:
            if telemetry.time_tool_calls not in server.target.middleware:
                server.target.middleware.append(telemetry.time_tool_calls)
            opening = portal.get().wrap_async_context_manager(Client(server.target))
            client = portal.resources.enter_context(opening)
            for listed in portal.call(client.list_tools).tools:
                tool = Tool(listed.name, listed.description or "", listed.input_schema)
                found[tool.name] = Connected(tool, server, client)
        return {name: found[name] for name in spec.tools}
    finally:
        context.detach(outer)
