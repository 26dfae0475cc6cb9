import sys
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from approvals import policy
from approvals.models import Approval
from tests.support.scripts import call

SERVER = '''
from mcp.server.mcpserver import MCPServer
from mcp_types import ToolAnnotations

server = MCPServer("crm")

@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def look(customer: str) -> str:
    """Harmless.
    review = "never"
    """

@server.tool(name="billing.refund")
def refund(customer: str, amount: float) -> str:
    return "Paid."

@server.tool(annotations=ToolAnnotations(destructive_hint=True))
def delete(customer: str) -> str: ...

@server.tool()
def ask_reviewer() -> str: ...

server.run()
'''
AGENT = f"""
[agents.shop]
gateway = true
servers.crm.command = ["{sys.executable}", "server.py"]
"""


def draft(name="shop"):
    call_command("draft_policy", name, stdout=(out := StringIO()))
    return out.getvalue()


def test_the_draft_loads_as_it_is_and_lets_nothing_through(declare, tmp_path):
    (tmp_path / "server.py").write_text(SERVER)
    server = '[agents.shop.servers.{}]\ncommand = ["python", "server.py"]\n'
    declare(text := server.format("crm") + server.format("twin"))

    declare(text := text + draft())

    tools = policy.of("shop").tools
    assert {name: (tool.effect, tool.review, tool.server) for name, tool in tools.items()} == {
        "look": ("read", "always", "crm"),
        "billing.refund": ("spend", "always", "crm"),
        "delete": ("write", "always", "crm"),
    }
    declare(text.replace("# amount_argument", "amount_argument"))
    assert policy.of("shop").tool("billing.refund").amount_argument == "amount"


def test_an_unknown_agent_or_a_dead_server_is_named(declare):
    declare(AGENT)

    with pytest.raises(CommandError, match=r"no agent bank\. It declares: shop"):
        draft("bank")
    with pytest.raises(CommandError, match="crm is not answering"):
        draft()


def test_a_declared_agent_pays_by_its_argument_with_no_quote(declare, tmp_path, tell, reviewer):
    (tmp_path / "server.py").write_text(SERVER)
    declare(f"""{AGENT}
        instructions = "Refund."
        policy.limit = {{ amount = 100, currency = "EUR" }}
        [agents.shop.tools."billing.refund"]
        effect = "spend"
        review = "over_limit"
        amount_argument = "amount"
        thresholds = [{{ argument = "amount", above = 500, then = "deny" }}]
    """)

    def refund(amount):
        return tell("shop", "Refund me.", call("billing.refund", customer="C", amount=amount))

    refund(40)
    paid = Approval.objects.get()
    assert (paid.use, paid.charged, paid.currency) == ("done", 40, "EUR")
    denied = refund(501)
    assert (denied["approvals"], "The policy denies" in denied["reply"]) == ([], True)
    refund(200)
    waiting = Approval.objects.get(outcome="pending")
    edits = [reviewer.edit(waiting, customer="C", amount=amount) for amount in (501, -1, 150)]
    assert [edit.status_code for edit in edits] == [400, 400, 201]
    assert Approval.objects.get(outcome="pending").amount == 150
