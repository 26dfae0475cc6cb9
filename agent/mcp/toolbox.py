"""An agent's tools, and calling one of them over MCP."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast
from uuid import UUID

from django.db import OperationalError
from mcp import MCPError
from mcp_types import RequestParamsMeta

from agent import telemetry
from agent.errors import Unreachable
from agent.llm.prompts import Tool
from agent.mcp import connections
from agent.mcp.results import Result
from agent.mcp.servers import ToolServer
from agent.spec import AgentSpec
from approvals.allowances import META_KEY
from approvals.background import outages
from approvals.quotes import Json
from approvals.telemetry import carry

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Connected:
    """A tool, and the way to it."""

    tool: Tool
    server: ToolServer
    is_checked: bool = False
    """Its server has only just listed it, so a write need not make sure that it is there."""

    def call(self, call_id: UUID, arguments: Json, allowance_id: UUID | None = None) -> Result:
        """Raises `Unreachable` if nothing was sent, and anything else if no answer came."""
        connection = connections.to(self.server)
        # A write into a connection that died earlier would look like one that may have happened.
        is_outside_write = bool(allowance_id) and not self.server.uses_allowances
        client = connection.client(check=is_outside_write and not self.is_checked)
        protocol = client.protocol_version
        with telemetry.execute_tool(self.tool.name, call_id, protocol) as answered_with_error:
            meta: dict[str, Any] = carry()
            if allowance_id:
                meta[META_KEY] = str(allowance_id)
            send = partial(client.call_tool, meta=cast(RequestParamsMeta, meta))
            try:
                answer = connection.ask(partial(send, self.tool.name, arguments))
            except MCPError as error:
                if self.server.uses_allowances and error.code == outages.TOOL_ERROR_CODE:
                    raise OperationalError(error.message) from error
                raise
            if answer.is_error:
                answered_with_error()
        return Result.of(answer)

    def read(self, call_id: UUID, arguments: Json) -> Result:
        """For a tool that changes nothing. Someone else's silence is an error like any other."""
        if self.server.uses_allowances:
            return self.call(call_id, arguments)
        for _ in range(2):  # The first may only find that the connection has died.
            try:
                return self.call(call_id, arguments)
            except Exception as error:
                logger.warning("No answer from %s: %s", self.tool.name, type(error).__qualname__)
                if isinstance(error, TimeoutError | Unreachable):
                    break
        return Result(f"{self.tool.name} gave no answer.", is_error=True)


def of(spec: AgentSpec) -> dict[str, Connected]:
    return {name: find(spec.servers, name) for name in spec.tools}


def find(servers: Sequence[ToolServer], name: str) -> Connected:
    for server in reversed(servers):
        is_its = server.tools is None or name in server.tools
        if is_its and (tool := connections.to(server).tool(name)):
            return Connected(tool, server)
    for server in servers:
        if name in (server.tools or ()) and not connections.to(server).listing.has_end:
            fault = "its nextCursor never leads to a last page"
            raise Unreachable(f"the tool server {server.name} did not list {name}: {fault}")
    raise Unreachable(f"the tool server for {name} offers no tool of that name")
