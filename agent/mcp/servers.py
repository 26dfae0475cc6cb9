"""Where an agent's tools are."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mcp import StdioServerParameters
    from mcp.client.oauth import BearerAuth
    from mcp.server.mcpserver import MCPServer


@dataclass(frozen=True, eq=False)
class ToolServer:
    target: "MCPServer[Any] | StdioServerParameters | str" = field(repr=False)
    uses_allowances: bool
    """Its tools buy inside `allowances.use`, so our own rows always know what happened."""
    name: str = "rebooking"
    tools: frozenset[str] | None = None
    """If given, no other tool is taken from it."""
    auth: "BearerAuth | None" = None
    timeout_seconds: float | None = None
