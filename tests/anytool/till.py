"""An MCP server that lists and answers what script.json says, and logs what each tool was given."""

import json
import socket
import sys
from pathlib import Path

import anyio
import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import CallToolResult, ListToolsResult


def script():
    return json.loads(Path("script.json").read_text())


def log(name, value):
    with Path(f"{name}.log").open("a") as file:
        print(json.dumps(value), file=file)


class Till(MCPServer):
    async def _handle_list_tools(self, *_):
        log("list", {})
        return ListToolsResult(tools=script()["tools"], next_cursor=script()["cursor"])

    async def call_tool(self, name, arguments, *_, **__):
        log(name, arguments)
        while arguments.get("then") == "wait" and not await anyio.Path("go").exists():
            await anyio.sleep(0.02)
        if arguments.get("then") == "throw":
            raise ToolError("The receipt printer is jammed.")
        return CallToolResult.model_validate(script()["answers"][name])


server = Till("till", log_level="CRITICAL")
if sys.argv[1:] == ["http"]:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"port {listener.getsockname()[1]}.", flush=True)
    app = server.streamable_http_app(json_response=True)
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])
else:
    server.run()
