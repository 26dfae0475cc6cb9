"""python with_python.py LIBRARY URL TOKEN FILE: writes a file, reads it, and prints what it saw."""

import asyncio
import json
import re
import sys

library, url, token, path = sys.argv[1:]
HEADERS = {"Authorization": f"Bearer {token}"}


async def use(tools, call):
    held = await call("write_file", {"path": path, "content": "Hello"})
    request = {"request_id": re.search(r'"request_id": "(.+?)"', held)[1]}
    while "check_request" in (wrote := await call("check_request", request)):
        pass
    read = await call("read_text_file", {"path": path})
    print(json.dumps({"tools": [tool.name for tool in tools], "wrote": wrote, "read": read}))


async def sdk():
    from mcp import Client
    from mcp.client.oauth import BearerAuth

    async def call(name, given):
        return (await client.call_tool(name, given)).content[0].text

    async with Client(url, auth=BearerAuth(token)) as client:
        await use((await client.list_tools()).tools, call)


async def langchain():
    from langchain_mcp_adapters.client import MultiServerMCPClient

    async def call(name, given):
        [tool] = (tool for tool in tools if tool.name == name)
        message = await tool.ainvoke({"type": "tool_call", "id": "1", "name": name, "args": given})
        return message.text

    server = {"transport": "streamable_http", "url": url, "headers": HEADERS}
    tools = await MultiServerMCPClient({"files": server}).get_tools()
    await use(tools, call)


async def openai_agents():
    from agents import set_tracing_disabled
    from agents.mcp import MCPServerStreamableHttp

    async def call(name, given):
        return (await server.call_tool(name, given)).content[0].text

    set_tracing_disabled(True)
    params = {"url": url, "headers": HEADERS, "timeout": 60}
    async with MCPServerStreamableHttp(params, client_session_timeout_seconds=60) as server:
        await use(await server.list_tools(), call)


asyncio.run(globals()[library]())
