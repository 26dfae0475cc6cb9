"""A restaurant's bookings, as an MCP server over stdio. It knows nothing of the gate."""

import sqlite3
from datetime import date
from pathlib import Path
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

SEATS = 40

db = sqlite3.connect(Path(__file__).with_name("restaurant.sqlite3"))
db.execute("CREATE TABLE IF NOT EXISTS bookings (guest, day, people)")
server = MCPServer("restaurant", log_level="WARNING")
People = Annotated[int, Field(ge=1)]


@server.tool()
async def free_seats(day: date) -> int:
    """How many seats are free for dinner on a day."""
    [taken] = db.execute("SELECT total(people) FROM bookings WHERE day = ?", [str(day)]).fetchone()
    return SEATS - int(taken)


@server.tool()
async def quote_table(guest: str, day: date, people: People) -> dict:
    if people > (free := await free_seats(day)):
        return {"unavailable": f"Only {free} seats are free on {day}."}
    return {
        "subject": guest,
        "facts": {"people": people},
        "evidence": {"free_seats": free},
        "replaces": [f"dinner on {day}"],
    }


@server.tool()
async def book_table(guest: str, day: date, people: People) -> str:
    """Book a table for dinner in a guest's name."""
    if people > await free_seats(day):
        raise ToolError("Those seats have just gone.")
    with db:
        db.execute("INSERT INTO bookings VALUES (?, ?, ?)", [guest, str(day), people])
    return f"A table for {people} is booked on {day}."


if __name__ == "__main__":
    server.run()
