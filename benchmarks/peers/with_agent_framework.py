"""Microsoft Agent Framework's own recipe for tool approval, with its session kept in one row."""

from functools import cache

from agent_framework import (
    AgentSession,
    Content,
    Message,
    MiddlewareTermination,
    function_middleware,
    tool,
)
from agent_framework.openai import OpenAIChatCompletionClient
from psycopg.types.json import Json

from benchmarks.peers import shared


@function_middleware
async def stop_after_purchase(context, call_next):
    """The framework's way to end a run with no closing model call."""
    await call_next()
    if context.function.name == "rebook":
        raise MiddlewareTermination


@cache
def agent(mode):
    return OpenAIChatCompletionClient(**shared.MODEL).as_agent(
        name="rebooking",
        instructions=shared.INSTRUCTIONS,
        tools=[
            tool(shared.lookup_booking),
            tool(shared.search_alternatives),
            tool(shared.rebook, approval_mode="always_require"),
        ],
        middleware=[stop_after_purchase] if mode == "shortcut" else None,
    )


async def set_up():
    await shared.sql("CREATE TABLE IF NOT EXISTS peer_runs (id text PRIMARY KEY, state json)")


async def start(run_id, text, mode):
    session = agent(mode).create_session()
    [request] = (await agent(mode).run(text, session=session)).user_input_requests
    state = {"session": session.to_dict(), "request": request.to_dict()}
    await shared.sql("INSERT INTO peer_runs VALUES (%s, %s)", run_id, Json(state))
    return request.function_call.parse_arguments()


async def resume(run_id, approved, mode):
    [row] = await shared.sql("SELECT state FROM peer_runs WHERE id = %s", run_id)
    session = AgentSession.from_dict(row["state"]["session"])
    answer = Content.from_dict(row["state"]["request"]).to_function_approval_response(approved)
    result = await agent(mode).run(Message("user", [answer]), session=session)
    state = Json({"session": session.to_dict()})
    await shared.sql("UPDATE peer_runs SET state = %s WHERE id = %s", state, run_id)
    return result.text


app = shared.serve(set_up, start, resume)
