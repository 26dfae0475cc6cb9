"""An agent of AGENTS_FILE, as the runner sees it."""

import json
import os
import sys
from decimal import Decimal
from functools import partial
from pathlib import Path
from uuid import UUID, uuid4

from django.conf import settings
from mcp import StdioServerParameters
from mcp.client.oauth import BearerAuth
from pydantic import ValidationError

from agent import arguments
from agent.errors import Unreachable
from agent.mcp import declarations, results, toolbox
from agent.mcp.declarations import Agent, Server
from agent.mcp.servers import ToolServer
from agent.spec import CUT_SHORT, AgentSpec, Ending, Subjects, Unpriced
from approvals import outcomes
from approvals.errors import Invalid, Unavailable
from approvals.models import Approval, Kind, Outcome, Use
from approvals.quotes import Json, Quote
from approvals.validation import describe, json_object

NO_QUOTE = "The records gave no usable quote for this call."


def build(name: str) -> AgentSpec:
    agent = declarations.current().agents[name]
    servers = [_server(agent, label, server) for label, server in agent.servers.items()]
    return AgentSpec(
        name=name,
        instructions=agent.instructions,
        servers=servers,
        tools=list(agent.tools),
        checkpoints=[Kind(kind) for kind in sorted(agent.checkpoints)],
        errors_change_nothing=[
            name
            for name, tool in agent.tools.items()
            if tool.errors_change_nothing or tool.effect == "read"
        ],
        quote=partial(_quote, agent, servers),
        receipt=_receipt,
        planner=None,
        subjects=Subjects(argument=agent.subject_argument),
    )


def _server(agent: Agent, name: str, server: Server) -> ToolServer:
    secrets = (
        {server.credential: settings.CREDENTIALS[server.credential]} if server.credential else {}
    )
    target: StdioServerParameters | str = str(server.url)
    auth = None
    if server.command:
        assert settings.AGENTS_FILE
        # The SDK adds only HOME, USER and the like. `python` is the one that runs this site.
        path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
        target = StdioServerParameters(
            command=server.command[0],
            args=list(server.command[1:]),
            env={"PATH": path, **server.env, **secrets},
            cwd=settings.AGENTS_FILE.resolve().parent,
        )
    elif server.credential:
        auth = BearerAuth(secrets[server.credential], allow_insecure_http=server.allow_http)
    tools = frozenset(tool for tool, place in agent.places() if place == name)
    return ToolServer(target, False, name, tools, auth, server.timeout_seconds)


def _quote(
    agent: Agent, servers: list[ToolServer], tool: str, given: Json, holder: UUID | None
) -> Quote:
    if tool not in agent.tools:
        raise Unavailable(f"This agent may no longer use {tool}.")
    if not (quoting := agent.tools[tool].quote):
        raise Unpriced
    try:
        priced = toolbox.find(servers, tool).tool
        connected = toolbox.find(servers, quoting)
        answer = connected.read(uuid4(), arguments.for_quote(connected.tool, priced, given))
    except (Unreachable, Invalid) as fault:
        raise Unpriced(NO_QUOTE, f"{quoting}: {fault}") from None
    if answer.is_error:
        raise Unpriced(NO_QUOTE, answer.text)
    written = answer.data or answer.text
    if (quoted := json_object(written, results.SIZE)) is None:
        raise Unpriced(NO_QUOTE, f"{quoting} did not answer with one JSON object.")
    if why := quoted.pop("unavailable", None):
        raise Unavailable(str(why))
    try:
        # Read again, as a float would lose the last digits of a large amount.
        if (amount := json.loads(written, parse_float=Decimal).get("amount")) is None:
            quoted.setdefault("currency", agent.policy.limit.currency)
        return Quote.model_validate({**quoted, "amount": amount})
    except ValidationError as error:
        raise Unpriced(NO_QUOTE, f"{quoting}: {describe(error)}") from None


def _receipt(ending: Ending) -> str:
    lines = [f"That could not be done. {why}" for _, why in ending.unavailable] or [ending.words]
    lines += map(_what_became_of, ending.approvals)
    if all(approval.is_advice for approval in ending.approvals):
        lines.append("Nothing was changed.")  # Whatever the model's words claim.
    if ending.cut_short:
        lines.append(CUT_SHORT)
    if ending.failed:
        lines.append("Something went wrong on our side.")
    if ending.failed or ending.asks_person:
        lines.append("We have asked a person to take this up.")
    return "\n\n".join(dict.fromkeys(filter(None, lines)))


def _what_became_of(approval: Approval) -> str:
    if approval.is_advice:
        is_silence = approval.outcome == Outcome.EXPIRED
        return f"No reviewer answered the agent's {approval.kind} in time." if is_silence else ""
    match outcomes.ending(approval):
        case Use.DONE:
            return f"{outcomes.words(approval, approval.tool).person} {approval.result}".strip()
        case Use.UNKNOWN:
            return outcomes.words(approval, approval.tool).person
        case Outcome():
            return f"{approval.tool} was not carried out. {outcomes.words(approval).person}"
        case _:
            return f"{approval.tool} was not carried out. {approval.result}"
