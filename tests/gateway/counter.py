"""An MCP server whose tools are in tools.json, and which logs every call that it carries out."""

import json
from pathlib import Path

import anyio
from mcp import MCPError
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp_types import CallToolResult, ListToolsResult


async def list_tools(ctx, params):
    return ListToolsResult(tools=json.loads(Path("tools.json").read_text()))


async def call_tool(ctx, params):
    given, meta = params.arguments or {}, ctx.meta or {}
    with Path("calls.log").open("a") as log:
        print(json.dumps({"tool": params.name, "arguments": given, "meta": meta}), file=log)
    while "until" in given and not await anyio.Path(given["until"]).exists():
        await anyio.sleep(0.02)
    if "raises" in given:
        raise MCPError(-32050, given["raises"])
    number = len(Path("calls.log").read_text().splitlines())
    usual = {"content": [{"type": "text", "text": f"{params.name} number {number}"}]}
    return CallToolResult.model_validate(given.get("answer", usual))


async def main():
    server = Server("counter", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


anyio.run(main)
