"""The how-to of docs/gateway.md, with clients, servers and a test suite that we did not write."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path
from types import SimpleNamespace

import anyio
import pytest
from django.db import connection
from mcp import Client, StdioServerParameters
from mcp.client.oauth import BearerAuth

from approvals.models import Approval
from tests.gateway import conforming
from tests.gateway.rig import decide
from tests.support import database, manual, node
from tests.support.api import Api
from tests.support.processes import Process, Server, eventually, manage, missing

HERE = Path(__file__).parent
LANGCHAIN = manual.ROOT / ".tools" / "langchain"
EVERYTHING = "node_modules/@modelcontextprotocol/server-everything/dist/index.js"
READ, WRITE = '{ effect = "read", review = "never" }', '{ effect = "write", review = "never" }'
CALLS = {
    "get-tiny-image": {},
    "get-structured-content": {"location": "Chicago"},
    "get-resource-links": {"count": 2},
    "get-annotated-message": {"messageType": "error", "includeImage": True},
    "echo": {"message": "Zoë"},
}


def gateway(name, command, tools):
    lines = [f"[agents.{name}]", "gateway = true", f"servers.one.command = {json.dumps(command)}"]
    return "\n".join([*lines, *(f"tools.{tool} = {rule}" for tool, rule in tools.items()), ""])


@pytest.fixture(scope="module", autouse=True)
def empty_database(django_db_setup):
    database.empty()
    yield
    connection.close()


@pytest.fixture(scope="module")
def how_to(empty_database, tmp_path_factory):
    """Its file and its commands as they are written, and more gateways in the same file."""
    folder = tmp_path_factory.mktemp("how_to")
    node.provide(folder)
    (folder / ".npmrc").write_text("offline=true")
    shutil.copy(HERE / "clients" / "with_typescript.mjs", folder)
    [toml], [script] = manual.blocks("gateway.md", "toml"), manual.blocks("gateway.md", "sh")
    assert len(toml.splitlines()) < 15
    # The gated calls prove that stored results are whole, and the read that progress passes.
    suite = dict.fromkeys(conforming.CONTENT, WRITE) | {"test_tool_with_progress": READ}
    (folder / "agents.toml").write_text(
        toml.replace("gateway = true", "gateway = true\nwait_seconds = 0.5")
        + gateway("reads", ["node", EVERYTHING], dict.fromkeys(CALLS, READ))
        + gateway("writes", ["node", EVERYTHING], dict.fromkeys(CALLS, WRITE))
        + gateway("suite", ["python", conforming.__file__], suite)
    )
    mkdir, export, _, issue, serve = map(shlex.split, script.splitlines())
    subprocess.run(mkdir, cwd=folder, check=True)
    variables = dict(word.split("=") for word in export[1:])
    variables["AGENTS_FILE"] = folder / variables["AGENTS_FILE"]
    token = manage(*issue[2:], **variables).stdout.split()[-1]
    server = Server(folder, *serve[2:], **variables)
    people = {"reviewer": Api("reviewer", "reviewer"), "client": Api("client", "client")}
    yield SimpleNamespace(folder=folder, server=server, token=token, **people)
    server.stop()


@pytest.mark.parametrize("library", ["sdk", "langchain", "openai_agents", "1", "2"])
def test_a_client_writes_a_file_once_a_person_approves(how_to, library):
    direct, bridged = (json.loads(block) for block in manual.blocks("gateway.md", "json"))
    url = direct["mcpServers"]["files"]["url"]
    assert url in bridged["mcpServers"]["files"]["args"]
    url = url.replace("http://127.0.0.1:8000", how_to.server.url)
    note, environment = how_to.folder / "notes" / f"{library}.txt", dict(os.environ)
    command = [sys.executable, HERE / "clients" / "with_python.py"]
    if library.isdigit():
        command = ["node", "with_typescript.mjs"]
    elif library == "langchain":  # It needs version 1 of the SDK, so it is installed apart.
        environment["PYTHONPATH"] = str(LANGCHAIN)
        if not LANGCHAIN.is_dir():
            missing("LangChain's MCP adapters: run `make test`")
    command += [library, url, how_to.token, note]
    client = Process(how_to.folder, *map(str, command[2:]), program=command[:2], **environment)

    try:
        waiting = Approval.objects.filter(outcome="pending", arguments__path=str(note))
        approval = eventually(lambda: client.output() is not None and waiting.first(), 90)
        with pytest.raises(subprocess.TimeoutExpired):  # Past `wait_seconds`.
            client.process.wait(0.7)
        assert not note.exists()
        decide(how_to.server, how_to.reviewer, approval=approval)
        assert client.process.wait(60) == 0, client.log.read_text()
    finally:
        client.kill()

    seen = json.loads(client.log.read_text().splitlines()[-1])
    assert seen["tools"][-3:] == ["read_text_file", "write_file", "check_request"]
    assert seen["wrote"] == f"Successfully wrote to {note}"
    assert seen["read"] == note.read_text() == "Hello"


def test_server_everything_looks_the_same_through_the_gateway(how_to):
    async def seen(target, **options):
        async with Client(target, **options) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            return [
                (
                    tools[name].model_dump(exclude={"execution"}),
                    (await client.call_tool(name, given)).model_dump(exclude={"meta"}),
                )
                for name, given in CALLS.items()
            ]

    async def compare():
        server = StdioServerParameters(command="node", args=[EVERYTHING], cwd=how_to.folder)
        direct, auth = await seen(server), BearerAuth(how_to.client.token)
        for name in ("reads", "writes"):
            assert await seen(f"{how_to.server.url}/mcp/{name}", auth=auth) == direct

    anyio.run(compare)
    assert Approval.objects.filter(agent="writes", use="done").count() == len(CALLS)


def test_the_conformance_suite_fails_only_what_the_docs_explain(how_to, tmp_path):
    path = os.pathsep.join([str(manual.ROOT / ".tools/node22/bin"), *os.get_exec_path()])
    new_node = shutil.which("node", path=path)
    if int(subprocess.check_output([new_node, "-p", "parseInt(process.versions.node)"])) < 22:
        missing("Node.js 22, on the PATH or in .tools/node22")
    page = (manual.ROOT / "docs" / "gateway.md").read_text()
    excused = re.findall(r"`([a-z*-]+)`", page.partition("| Scenarios |")[2])
    port = how_to.server.url.rpartition(":")[2]
    program = [new_node, HERE / "clients" / "with_token.mjs"]
    proxy = Process(tmp_path, port, how_to.client.token, program=program)
    try:
        port = eventually(lambda: re.search(r"port (\d+)\.", proxy.output()))[1]
        suite = node.MODULES / "@modelcontextprotocol/conformance/dist/index.js"
        options = ["--suite", "all", "--url", f"http://127.0.0.1:{port}/mcp/suite"]
        report = subprocess.run(
            [new_node, suite, "server", *options], cwd=tmp_path, capture_output=True, text=True
        ).stdout
    finally:
        proxy.kill()

    scores = re.findall(r"(\S+): (\d+) passed, (\d+) failed", report.partition("SUMMARY")[2])
    passed = {name for name, good, bad in scores if int(good) and not int(bad)} - {"Total"}
    others = {name for name, *_ in scores} - passed - {"Total"}
    assert {name for name in others if not any(fnmatch(name, e) for e in excused)} == set(), report
    assert len(passed) == 12, report
