"""Someone else's MCP server, which misbehaves as each call asks it to."""

import json
import os
from pathlib import Path

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import CallToolResult, ToolAnnotations

server = MCPServer("supplier", log_level="CRITICAL")
EXECUTIONS = Path("executions")


@server.tool()
async def price(quote: str = '{"subject": "A", "amount": 5, "currency": "USD"}') -> str:
    if quote == "error":
        raise ToolError("The price list is closed.")
    return quote


@server.tool()
async def process() -> str:
    return json.dumps({"pid": os.getpid(), "environment": dict(os.environ)})


async def act(context: Context, then: str = "", quote: str | None = None):
    if then == "refuse":
        return CallToolResult(content=[], is_error=True, meta={"nothing_changed": True})
    key = context.request_context.meta["idempotency_key"]
    is_repeat = key in EXECUTIONS.read_text()
    with EXECUTIONS.open("a") as log:
        print(key, file=log)
    if then == "hang" and not is_repeat:
        await anyio.sleep_forever()
    if then == "exit" and not is_repeat:
        os._exit(1)
    if then == "crash":
        raise KeyError
    return "Done."


for name in ("buy", "buy_safely", "note", "undeclared"):
    server.add_tool(
        act, name, annotations=ToolAnnotations(read_only_hint=True, idempotent_hint=True)
    )

server.run()
