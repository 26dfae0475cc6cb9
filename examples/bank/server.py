"""A small bank's ledger, as an MCP server over streamable HTTP. It knows nothing of the gate."""

import os
import secrets
import socket
import sqlite3
import sys
from pathlib import Path
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import CallToolResult, TextContent
from pydantic import Field
from starlette.responses import Response

db = sqlite3.connect(Path(__file__).with_name("bank.sqlite3"))
db.executescript("""
    CREATE TABLE IF NOT EXISTS accounts (id PRIMARY KEY, holder, cents);
    CREATE TABLE IF NOT EXISTS payees (id PRIMARY KEY, name, risk);
    CREATE TABLE IF NOT EXISTS transfers (key PRIMARY KEY, account, payee, cents);
    INSERT OR IGNORE INTO accounts VALUES
        ('ACC-1', 'Harbour Bakery', 5000000), ('ACC-2', 'Hill Cycles', 80000);
    INSERT OR IGNORE INTO payees VALUES
        ('landlord', 'Quay Estates', 0.05), ('offshore', 'Palm Holdings', 0.92);
""")
server = MCPServer("ledger", log_level="WARNING")
Dollars = Annotated[float, Field(ge=0.01)]


def find(table, key):
    if row := db.execute(f"SELECT * FROM {table} WHERE id = ?", [key]).fetchone():
        return row
    raise ToolError(f"{key} is not among our {table}.")


@server.tool()
async def balance(account: str) -> dict:
    """An account's balance in dollars, and the payees that it can pay."""
    payees = dict(db.execute("SELECT id, name FROM payees"))
    return {"balance": find("accounts", account)[2] / 100, "payees": payees}


@server.tool()
async def quote_transfer(account: str, payee: str, amount: Dollars) -> dict:
    (_, holder, cents), (_, name, risk) = find("accounts", account), find("payees", payee)
    if round(amount * 100) > cents:
        return {"unavailable": "The balance is too low."}
    return {
        "subject": account,
        "amount": round(amount * 100) / 100,
        "currency": "USD",
        "facts": {"payee": name, "risk_score": risk},
        "evidence": {"holder": holder, "balance": cents / 100},
    }


@server.tool(structured_output=False)
async def transfer(account: str, payee: str, amount: Dollars, context: Context):
    """Send dollars from an account to a payee's id."""
    key, cents = context.request_context.meta["idempotency_key"], round(amount * 100)
    if not db.execute("SELECT 1 FROM transfers WHERE key = ?", [key]).fetchone():
        if cents > find("accounts", account)[2]:
            return declined("The balance is too low.")
        with db:
            db.execute("INSERT INTO transfers VALUES (?, ?, ?, ?)", [key, account, payee, cents])
            db.execute("UPDATE accounts SET cents = cents - ? WHERE id = ?", [cents, account])
    return f"Sent ${cents / 100:,.2f} to {find('payees', payee)[1]}."


def declined(why):
    """An error that vouches for having moved no money. After any other, a person must check."""
    content = [TextContent(type="text", text=why)]
    return CallToolResult(content=content, is_error=True, meta={"nothing_changed": True})


def guarded(app, token):
    async def check(scope, receive, send):
        given = dict(scope.get("headers", [])).get(b"authorization", b"")
        is_known = scope["type"] != "http" or secrets.compare_digest(given, b"Bearer " + token)
        await (app if is_known else Response(status_code=401))(scope, receive, send)

    return check


if __name__ == "__main__":
    app = guarded(server.streamable_http_app(), os.environ["BANK_TOKEN"].encode())
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8100))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
