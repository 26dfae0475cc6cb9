"""A policy to start from, for the tools that an agent's servers offer.

A server's own words about a tool become comments. They never let a call through.
"""

import re
import tomllib
from collections.abc import Iterator
from textwrap import shorten

from django.conf import settings
from mcp_types import Tool
from pydantic import TypeAdapter, ValidationError

from agent import registry
from agent.mcp import connections, declarations
from approvals.policy import toml_key
from approvals.quotes import Json

LEAD = """\
# Add this to AGENTS_FILE. As it stands, a person decides every call.
# Delete the tools that the agent should not have, and loosen those that you trust."""

AMOUNT = re.compile(r"amount|price|cost|total|cents|\bfee|_fee", re.IGNORECASE)


def draft(name: str) -> str:
    """TOML that loads when it is added to AGENTS_FILE. Raises `Unreachable`."""
    agent, parts = declarations.current().agents[name], [LEAD]
    if not (agent.instructions or agent.gateway):
        parts.append(_as_gateway(name))
    ours = [*declarations.OWN_TOOLS, declarations.CHECK_REQUEST]
    taken = dict.fromkeys(ours, "has the name of one of our own tools")
    taken |= {tool: "is declared already" for tool, _ in agent.places()}
    for server in registry.get(name).servers:
        connection = connections.to(server)
        connection.client(check=True)
        for tool in connection.listing.originals.values():
            if obstacle := taken.get(tool.name) or _fault_in_name(tool.name):
                parts.append(_comment(f"{tool.name}, on {server.name}, {obstacle}."))
                continue
            taken[tool.name] = f"is taken from {server.name}"
            lines = [f"[agents.{name}.tools.{toml_key(tool.name)}]"]
            lines += [f'server = "{server.name}"'] * (len(agent.servers) > 1)
            about = [_comment(tool.description)] if tool.description else []
            parts.append("\n".join([*about, *lines, *_rules(tool)]))
    return "\n" + "\n\n".join(parts)


def _as_gateway(name: str) -> str:
    """Tools need a gateway or a model to call them. TOML lets no table be opened twice."""
    assert settings.AGENTS_FILE
    table = f"[agents.{name}]\ngateway = true"
    try:
        tomllib.loads(f"{settings.AGENTS_FILE.read_text(encoding='utf-8-sig')}\n{table}")
    except tomllib.TOMLDecodeError:
        return f"# Also add gateway = true, or instructions for a model, to [agents.{name}]."
    return table


def _rules(tool: Tool) -> Iterator[str]:
    hints, amount = tool.annotations, _amount_argument(tool.input_schema)
    if hints and hints.read_only_hint:
        yield 'effect = "read"'
        yield 'review = "always"  # Its server says that it only reads. If so: "never".'
    elif amount:
        yield 'effect = "spend"'
        yield 'review = "always"  # With an amount_argument: "over_limit".'
        yield f'# amount_argument = "{amount}"  # If that is what it pays. For cents, also:'
        yield "# amount_scale = 100"
    else:
        yield 'effect = "write"'
        yield 'review = "always"'
        if hints and hints.destructive_hint:
            yield "# two_people = true  # Its server says that it destroys or overwrites."


def _amount_argument(schema: Json) -> str:
    properties = schema.get("properties")
    for name, its in properties.items() if isinstance(properties, dict) else ():
        is_number = isinstance(its, dict) and its.get("type") in ("number", "integer")
        if is_number and name.isidentifier() and AMOUNT.search(name):
            return name
    return ""


def _fault_in_name(name: str) -> str:
    try:
        TypeAdapter(declarations.ToolName).validate_python(name)
    except ValidationError:
        return "has a name that cannot be declared"
    return ""


def _comment(text: str) -> str:
    """On one line, so that nothing in it is read as policy."""
    plain = "".join(letter if letter.isprintable() else " " for letter in text)
    return f"# {shorten(plain, 160, placeholder='…')}"
