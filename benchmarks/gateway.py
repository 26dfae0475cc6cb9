"""What a gateway adds to a call of server-filesystem, with the Python SDK as the client."""

import json
import os
import time
from contextlib import closing
from pathlib import Path
from statistics import median

import anyio
from django.contrib.auth.models import User
from django.db import connection
from mcp import Client, StdioServerParameters
from mcp.client.oauth import BearerAuth

from approvals.actors import COMMAND
from approvals.models import Approval, Member
from approvals.people import accounts
from benchmarks.rig import ROOT, Http, Rig, cpu_seconds, p95

SERVER = ROOT / ".tools/node/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"
WARM_UP = 20
AGENTS = """
[agents.files]
gateway = true
servers.disk.command = COMMAND

[agents.files.tools]
read_text_file = { effect = "read", review = "never" }
write_file = { effect = "write", review = "never" }
create_directory = { effect = "write", review = "always" }
"""


def token(role):
    member = Member.objects.create(user=User.objects.create(username=role), roles=[role])
    return accounts.issue_token(member, role, actor=COMMAND)


async def call(client, tool, **arguments):
    """Milliseconds."""
    began = time.perf_counter()
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result
    return (time.perf_counter() - began) * 1000


async def added(clients, site, calls, tool, **arguments):
    """In turns of fifty calls, so that both meet the same noise."""
    times, cpu = ([], []), 0.0
    for client in clients * WARM_UP:
        await call(client, tool, **arguments)
    for _ in range(calls // 50):
        for client, taken in zip(clients, times, strict=True):
            before = cpu_seconds(site.pid)
            taken += [await call(client, tool, **arguments) for _ in range(50)]
            cpu += cpu_seconds(site.pid) - before
    direct, through = map(median, times)
    return (
        f"**{through - direct:.1f} ms more**: median {through:.1f} ms against {direct:.1f}, "
        f"p95 {p95(times[1]):.1f} against {p95(times[0]):.1f}; "
        f"{cpu / calls * 1000:.1f} ms of CPU in the site and its tool server"
    )


async def after_approval(client, reviewer, path):
    """Milliseconds from sending the approval until the waiting client has its result."""
    approved_at = []

    def approve():
        while not (approval := Approval.objects.filter(outcome="pending").first()):
            time.sleep(0.05)
        connection.close()
        time.sleep(0.05)
        approved_at.append(time.perf_counter())
        reviewer.json("POST", f"/approvals/{approval.pk}", {"approved": True})

    async with anyio.create_task_group() as group:
        group.start_soon(anyio.to_thread.run_sync, approve)
        await call(client, "create_directory", path=path)
        waited = time.perf_counter() - approved_at[0]
    return waited * 1000


def measure(quick=False):
    assert SERVER.exists(), "This needs the npm packages that `make test` installs."
    folder = Path(os.environ["DATA_DIR"])
    (files := folder / "files").mkdir()
    command, note = ["node", str(SERVER), str(files)], str(files / "note.txt")
    (folder / "agents.toml").write_text(AGENTS.replace("COMMAND", json.dumps(command)))
    calls, approvals = (100, 10) if quick else (1000, 100)
    auth, bearer = BearerAuth(token("client")), f"Bearer {token('reviewer')}"

    async def rows(site, reviewer):
        async with (
            Client(StdioServerParameters(command=command[0], args=command[1:])) as direct,
            Client(f"http://127.0.0.1:{site.port}/mcp/files", auth=auth) as through,
        ):
            both = [direct, through]
            write = await added(both, site, calls, "write_file", path=note, content="Hello")
            read = await added(both, site, calls, "read_text_file", path=note)
            waits = [await after_approval(through, reviewer, str(files)) for _ in range(approvals)]
        return {
            "a read": read,
            "an allowed write": write,
            "approval to result": f"**median {median(waits):.0f} ms**, p95 {p95(waits):.0f}",
        }

    with Rig() as rig:
        site = rig.product(AGENTS_FILE=folder / "agents.toml")
        with closing(Http(site.port, Authorization=bearer)) as reviewer:
            for work, measured in anyio.run(rows, site, reviewer).items():
                yield f"Gateway on {connection.display_name}: {work}", measured
