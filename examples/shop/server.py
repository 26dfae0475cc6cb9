"""A small shop's orders, as an MCP server over stdio. It knows nothing of the gate."""

import sqlite3
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

db = sqlite3.connect(Path(__file__).with_name("shop.sqlite3"))
db.row_factory = sqlite3.Row
db.executescript("""
    CREATE TABLE IF NOT EXISTS orders (id PRIMARY KEY, item, total, status, damage_photo);
    CREATE TABLE IF NOT EXISTS actions (order_id, action, amount);
    INSERT OR IGNORE INTO orders VALUES
        ('ORD-1', 'Kettle', 45, 'packing', NULL),
        ('ORD-2', 'Desk lamp', 80, 'delivered', 'unclear: it shows only the box');
""")
server = MCPServer("shop", log_level="WARNING")


def order(order_id):
    if row := db.execute("SELECT * FROM orders WHERE id = ?", [order_id]).fetchone():
        return dict(row)
    raise ToolError(f"There is no order {order_id}.")


def quote(order_id, status):
    found = order(order_id)
    if found["status"] != status:
        return {"unavailable": f"The order is {found['status']}."}
    return {
        "subject": order_id,
        "amount": found["total"],
        "currency": "USD",
        # As a fact, the total asks again when it falls as well as when it rises.
        "facts": {"item": found["item"], "total": found["total"]},
        "evidence": {"damage_photo": found["damage_photo"] or "none"},
        "replaces": ["payment"],
    }


def close(order_id, action):
    total = order(order_id)["total"]
    with db:
        db.execute("UPDATE orders SET status = ? WHERE id = ?", [action, order_id])
        db.execute("INSERT INTO actions VALUES (?, ?, ?)", [order_id, action, total])
    return f"Order {order_id} is {action}: ${total}."


@server.tool()
async def order_status(order_id: str) -> dict:
    """An order's item, total and status, and what any photo of damage shows."""
    return order(order_id)


@server.tool()
async def quote_cancellation(order_id: str) -> dict:
    return quote(order_id, "packing")


@server.tool()
async def quote_repayment(order_id: str) -> dict:
    return quote(order_id, "delivered")


@server.tool()
async def cancel_order(order_id: str) -> str:
    """Cancel an order that has not been sent."""
    return close(order_id, "cancelled")


@server.tool()
async def refund(order_id: str) -> str:
    """Pay a delivered order back to the customer's card."""
    return close(order_id, "refunded")


@server.tool()
async def store_credit(order_id: str) -> str:
    """Pay a delivered order back as store credit."""
    return close(order_id, "credited")


if __name__ == "__main__":
    server.run()
