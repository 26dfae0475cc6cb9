"""The demo gateway's MCP server: a shop's support tools. It only says what it would have done."""

from typing import Annotated, Literal

from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel, Field

server = MCPServer("helpdesk", log_level="WARNING")

Customer = Annotated[str, Field(description="Their account number")]


class Line(BaseModel):
    item: str
    quantity: int = 1


@server.tool()
def find_orders(customer: Customer) -> list[str]:
    """A customer's latest orders. In the demo, everyone has the same."""
    return ["ORD-7741: an espresso machine for $389, and two milk jugs for $19.50 each"]


@server.tool(title="Refund an order")
def refund(
    customer: Customer,
    order: str,
    amount: Annotated[float, Field(description="In US dollars", gt=0)],
    reason: Literal["damaged", "late", "not as described", "goodwill"],
    lines: Annotated[list[Line], Field(title="Items", description="What is sent back")] = [],  # noqa: B006
    to: Annotated[Literal["card", "store credit"], Field(title="Paid to")] = "card",
    notify: Annotated[bool, Field(title="Email a receipt")] = True,
) -> str:
    """Pay back all or part of an order. This cannot be undone."""
    return f"Refunded ${amount:.2f} of {order} to {customer}'s {to}."


@server.tool(title="Send an email")
def send_email(customer: Customer, subject: str, body: str) -> str:
    """Write to a customer, from the shop's support address."""
    return f"Sent “{subject}” to {customer}."


@server.tool(title="Close an account")
def close_account(
    customer: Customer,
    keep_invoices: Annotated[bool, Field(description="The tax office may ask for them")] = True,
) -> str:
    """Delete a customer's account, addresses and saved cards."""
    return f"Closed the account of {customer}."


if __name__ == "__main__":
    server.run()
