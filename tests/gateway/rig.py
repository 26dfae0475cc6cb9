"""A folder with a tool server and its gateways, and a client that shows what is on the wire."""

import json
import shutil
from itertools import count
from pathlib import Path

import httpx

from approvals.models import Approval
from tests.support.processes import eventually

MODERN = "2026-07-28"
TASKS = "io.modelcontextprotocol/tasks"
TOOLS = """
[agents.NAME.servers.counter]
command = ["python", "counter.py"]

[agents.NAME.policy]
limit = { amount = 100, currency = "USD" }

[agents.NAME.tools]
look = { effect = "read", review = "never" }
note = { effect = "write", review = "never" }
stamp = { effect = "write", review = "never", idempotent = true }
erase = { effect = "write", review = "always" }
shred = { effect = "write", review = "deny" }
refund = { effect = "spend", review = "over_limit", amount_argument = "amount" }
"""
AGENTS = f"""
[agents.shop]
gateway = true
wait_seconds = 0
subject_argument = "customer"
{TOOLS.replace("NAME", "shop")}
[agents.patient]
gateway = true
{TOOLS.replace("NAME", "patient")}
"""

_ids = count(1)


class Shop:
    def __init__(self, folder):
        self.folder = folder
        shutil.copy(Path(__file__).with_name("counter.py"), folder)
        self.file = folder / "agents.toml"
        self.file.write_text(AGENTS)
        self.reset()

    def reset(self):
        (self.folder / "calls.log").write_text("")
        self.offer()

    def offer(self, **changes):
        """Has the server list its tools with these changes, by tool."""
        schema = {"type": "object", "properties": {"amount": {"type": "number"}}}
        tools = [
            {"name": name, "description": f"The {name} tool.", "inputSchema": schema}
            | changes.get(name, {})
            for name in ("look", "note", "stamp", "erase", "shred", "refund", "undeclared")
        ]
        (self.folder / "tools.json").write_text(json.dumps(tools))

    @property
    def calls(self):
        return [json.loads(line) for line in (self.folder / "calls.log").read_text().splitlines()]

    @property
    def ran(self):
        return [call["tool"] for call in self.calls]


class Wire:
    """Speaks either era of the protocol, a request at a time."""

    def __init__(self, server, user, agent="shop", version=MODERN, tasks=False, **headers):
        self.url, self.version, self.tasks = f"{server.url}/mcp/{agent}", version, tasks
        self.headers = {
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": version,
            **user.headers,
            **headers,
        }

    def stream(self, method, params, rpc_id=None):
        headers, params = dict(self.headers), dict(params)
        if self.version == MODERN:
            capabilities = {"extensions": {TASKS: {}}} if self.tasks else {}
            params["_meta"] = {
                "io.modelcontextprotocol/protocolVersion": MODERN,
                "io.modelcontextprotocol/clientCapabilities": capabilities,
                **params.get("_meta", {}),
            }
            headers["Mcp-Method"] = method
            if name := params.get("name") or params.get("taskId"):
                headers["Mcp-Name"] = name
        body = {"jsonrpc": "2.0", "method": method, "params": params}
        if not method.startswith("notifications/"):
            body["id"] = rpc_id or next(_ids)
        return httpx.stream(
            "POST", self.url, json=body, headers=headers, timeout=60, verify=False, trust_env=False
        )

    def send(self, method, rpc_id=None, **params):
        """The last message of the answer."""
        with self.stream(method, params, rpc_id) as response:
            self.status = response.status_code
            return [None, *messages(response)][-1]

    def call(self, tool, meta=None, **arguments):
        answer = self.send("tools/call", name=tool, arguments=arguments, _meta=meta or {})
        assert "result" in answer, answer
        return answer["result"]

    def check(self, held):
        return self.call("check_request", request_id=held["_meta"]["request_id"])

    def result_of(self, held):
        def final():
            result = self.check(held)
            return status(result) not in ("pending", "running") and result

        return eventually(final)

    def tools(self):
        return {tool["name"]: tool for tool in self.send("tools/list")["result"]["tools"]}


def messages(response):
    for line in response.iter_lines():
        if line.startswith(("{", "data: {")):
            yield json.loads(line.removeprefix("data: "))


def text(result):
    return " ".join(part.get("text", "") for part in result["content"])


def status(result):
    return result.get("_meta", {}).get("status")


def pending():
    return eventually(Approval.objects.filter(outcome="pending").first)


def decide(server, person, approved=True, note="", approval=None):
    path = f"/approvals/{(approval or pending()).pk}"
    response = server.call(person, "POST", path, {"approved": approved, "note": note})
    assert response.status_code == 200, response.text
