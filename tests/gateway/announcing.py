"""An MCP server of protocol 2025-11-25 that says when its tools change, and logs each method."""

import json
import sys
from pathlib import Path


def say(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def offered():
    return json.loads(Path("tools.json").read_text())


RESULTS = {
    "initialize": {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {"listChanged": True}},
        "serverInfo": {"name": "announcing", "version": "1"},
    },
    "ping": {},
}

tools = offered()
for request in map(json.loads, sys.stdin):
    with Path("methods.log").open("a") as log:
        print(request["method"], file=log)
    if tools != (tools := offered()):  # As late as can be: just before its answer.
        say(method="notifications/tools/list_changed")
    if (result := (RESULTS | {"tools/list": {"tools": tools}}).get(request["method"])) is not None:
        say(id=request["id"], result=result)
    elif "id" in request:
        say(id=request["id"], error={"code": -32601, "message": "No such method."})
