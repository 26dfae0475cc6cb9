"""One agent's gateway as an MCP server. It keeps nothing between requests."""

import asyncio
import logging
import time
from functools import cache, partial
from typing import Any

from django.db import Error
from mcp import MCPError
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import ConnectionClosedError
from mcp_types import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    CallToolRequestParams,
    CallToolResult,
    ListToolsResult,
)

from agent.errors import Unreachable
from agent.gateway import answers, calls, exchange, tasks, threads, tools
from agent.gateway.calls import Asker
from agent.gateway.exchange import Context
from agent.gateway.models import Call, Standing
from agent.mcp import connections, declarations
from agent.mcp.declarations import CHECK_REQUEST
from agent.spec import AgentSpec
from approvals.errors import Forbidden, Refusal
from approvals.outcomes import NEVER_AGAIN
from approvals.quotes import Json

logger = logging.getLogger(__name__)

# Less than a web server that is stopping waits for its requests.
PROGRESS_SECONDS = 5

type Answer = CallToolResult | dict[str, Any]


@cache
def of(spec: AgentSpec) -> Server[Any]:
    call_tool: Any = _call_tool  # The SDK has no type for a task.
    server: Server[Any] = Server(
        spec.name,
        version="1",
        instructions=spec.instructions or None,
        get_tool_input_schema=partial(_input_schema, spec),
        on_list_tools=partial(_list_tools, spec),
        on_call_tool=call_tool,
    )
    tasks.add_to(server)
    return server


def _input_schema(spec: AgentSpec, name: str) -> dict[str, Any] | None:
    """For the SDK's check of `Mcp-Param` headers, which would otherwise list every tool."""
    if name not in spec.tools:
        return None
    tool = connections.to(tools.server_of(spec, name)).listing.tools.get(name)
    return tool.schema if tool else None


async def _list_tools(spec: AgentSpec, ctx: Context, params: object) -> ListToolsResult:
    """A server that has never answered is left out, unless none has."""
    lists = await asyncio.gather(
        *(threads.reach_server(partial(tools.shown, spec, server)) for server in spec.servers),
        return_exceptions=True,
    )
    for fault in lists:
        if isinstance(fault, BaseException) and not isinstance(fault, Unreachable):
            raise fault
    if not (found := [one for one in lists if isinstance(one, list)]):
        raise MCPError(INTERNAL_ERROR, f"There are no tools to list: {lists[0]}.")
    return ListToolsResult(tools=[*(tool for one in found for tool in one), answers.CHECKING])


async def _call_tool(ctx: Context, params: CallToolRequestParams) -> Answer:
    asker, name, given = exchange.asker(ctx), params.name, params.arguments or {}
    if name != CHECK_REQUEST and name not in asker.spec.tools:
        raise MCPError(INVALID_PARAMS, f"There is no tool named {name[:200]}.")
    try:
        if name == CHECK_REQUEST:
            request_id = str(given.get("request_id", ""))
            standing = await threads.query(partial(calls.rejoin, asker, request_id))
        elif result := await _read(ctx, asker.spec, name, given):
            return result
        else:
            standing = await threads.reach_server(partial(calls.ask, asker, name, given))
        return await _hold(ctx, asker, standing)
    except Call.DoesNotExist:
        return answers.error("This client has no request with that request_id.")
    except Forbidden as refusal:
        return answers.error(f"Refused: {refusal} {NEVER_AGAIN}", status="denied")
    except Refusal as refusal:
        return answers.error(f"{refusal} It was not carried out.")
    except Unreachable as fault:
        return answers.error(f"It was not sent: {fault}.")
    except Error:
        again = "Send exactly the same call again shortly: it will not run twice."
        return answers.error(f"The gateway cannot reach its database. {again}")


async def _read(ctx: Context, spec: AgentSpec, name: str, given: Json) -> CallToolResult | None:
    """None if the call is for the gate."""
    loop = asyncio.get_running_loop()

    async def pass_on(progress: float, total: float | None, message: str | None) -> None:
        """Except under `serve`, tool servers are reached from another event loop."""
        report = ctx.session.report_progress(progress, total, message)
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(report, loop))

    on_progress = pass_on if "progress_token" in (ctx.meta or {}) else None
    for _ in range(2):  # The first may only find that the connection has died.
        if not (client := await tools.client_for_read(spec, name)):
            return None
        try:
            return answers.passed_on(await tools.read(spec, client, name, given, on_progress))
        except ConnectionClosedError:
            continue
        except MCPError:
            raise  # The server's own answer.
        except Exception as error:
            logger.warning("No answer from %s: %s", name, type(error).__qualname__)
            break
    return answers.error(f"{name} gave no answer.")


async def _hold(ctx: Context, asker: Asker, standing: Standing) -> Answer:
    """Wait on the event loop, with no thread and no database connection."""
    if not standing.is_over and tasks.is_wanted(ctx):
        return tasks.created(standing)
    patience, began = declarations.current().agents[asker.spec.name].wait_seconds, time.monotonic()
    call_id = standing.id
    while not standing.is_over and (waited := time.monotonic() - began) < patience:
        if threads.is_stopping():
            break
        await ctx.session.report_progress(round(waited, 3), patience, answers.progress(standing))
        seconds = min(patience - waited, PROGRESS_SECONDS)
        standing = await calls.FINISHED.until(call_id, seconds, lambda _: calls.standing(call_id))
    if not standing.is_over:
        return answers.not_yet(standing)
    exchange.collects(ctx, call_id)
    return answers.final(standing)
