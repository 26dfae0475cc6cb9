"""An MCP server with the tools that the official conformance suite asks for."""

import anyio
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp_types import CallToolResult, ListToolsResult

TEXT = {"type": "text", "text": "Some words."}
IMAGE = {"type": "image", "data": "aGk=", "mimeType": "image/png"}
FILE = {"type": "resource", "resource": {"uri": "test://a", "mimeType": "text/plain", "text": "A"}}
CONTENT = {
    "test_simple_text": [TEXT],
    "test_image_content": [IMAGE],
    "test_audio_content": [{"type": "audio", "data": "aGk=", "mimeType": "audio/wav"}],
    "test_embedded_resource": [FILE],
    "test_multiple_content_types": [TEXT, IMAGE, FILE],
    "test_error_handling": [TEXT],
    "test_tool_with_progress": [TEXT],
    "json_schema_2020_12_tool": [TEXT],
}
SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {"address": {"type": "object"}},
    "properties": {"address": {"$ref": "#/$defs/address"}},
    "additionalProperties": False,
}


async def list_tools(ctx, params):
    tools = [{"name": name, "description": name, "inputSchema": SCHEMA} for name in CONTENT]
    return ListToolsResult(tools=tools)


async def call_tool(ctx, params):
    for done in (0, 50, 100) if params.name == "test_tool_with_progress" else ():
        await ctx.session.report_progress(done, 100)
        await anyio.sleep(0.05)
    return CallToolResult(content=CONTENT[params.name], is_error="error" in params.name)


async def main():
    server = Server("conforming", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    anyio.run(main)
