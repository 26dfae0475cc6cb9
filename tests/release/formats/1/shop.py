"""The declared agent's tools. Each refund adds a line to the file `refunds`."""

from pathlib import Path

from mcp.server.mcpserver import MCPServer

server = MCPServer("shop", log_level="WARNING")


@server.tool()
async def quote_refund(order_id: str) -> dict:
    return {"subject": order_id, "amount": 80, "currency": "USD", "facts": {"buyer": "Zoë Adler"}}


@server.tool()
async def refund(order_id: str, reason: str = "damaged") -> str:
    with Path(__file__).with_name("refunds").open("a") as refunds:
        print(order_id, reason, file=refunds)
    return f"Order {order_id} is refunded."


server.run()
