"""A "cancel" that is typed while a declared agent's request waits for a reviewer."""

from approvals.models import Approval
from tests.support.scripts import call

SERVER = """
from mcp.server.mcpserver import MCPServer

server = MCPServer("shop")

def act() -> str:
    return "Done."

for name in ("cancel_order", "place_order"):
    server.add_tool(act, name=name, description=name)
server.run()
"""
FILE = """
[agents.clerk]
instructions = "Look after orders."
servers.shop = { command = ["python", "shop.py"] }
tools.cancel_order = { effect = "write", review = "always" }
tools.place_order = { effect = "write", review = "always" }
"""


def test_it_takes_back_a_request_unless_cancelling_is_what_was_asked(declare, tell, tmp_path):
    (tmp_path / "shop.py").write_text(SERVER)
    declare(FILE)
    for tool, text, outcome in (
        ("place_order", "Please cancel it.", "withdrawn"),
        ("cancel_order", "Cancel the request", "withdrawn"),
        ("cancel_order", "Oops, wrong one, cancel", "withdrawn"),
        ("cancel_order", "Stop!", "withdrawn"),
        ("cancel_order", "Please cancel it.", "pending"),
    ):
        run = tell("clerk", "About my order.", call(tool, {}))
        assert run["state"] == "pending_approval"
        tell("clerk", text, conversationId=run["conversationId"])
        assert Approval.objects.get(run_id=run["runId"]).outcome == outcome, text
