"""MCP's Tasks extension. A task is a gated call under its request's id, so any server knows it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from mcp import MCPError, Method
from mcp.server.lowlevel import Server
from mcp.server.mcpserver.server import require_client_extension
from mcp_types import INVALID_PARAMS, RequestParams, Result
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ConfigDict

from agent.gateway import answers, calls, exchange, threads
from agent.gateway.calls import Asker
from agent.gateway.exchange import Context
from agent.gateway.models import Call, Standing
from approvals.models import Closed

EXTENSION = "io.modelcontextprotocol/tasks"
POLL_MS = 500


class TaskParams(RequestParams):
    task_id: str


class Answer(Result):
    model_config = ConfigDict(extra="allow")


def add_to(server: Server[Any]) -> None:
    server.extensions[EXTENSION] = {}
    handlers: dict[str, Any] = {"get": _get, "update": _update, "cancel": _cancel}
    for verb, handler in handlers.items():
        server.add_method(Method(f"tasks/{verb}", TaskParams, Answer, name_param="taskId"), handler)


def is_wanted(ctx: Context) -> bool:
    declared = ctx.session.client_capabilities
    is_modern = ctx.protocol_version in MODERN_PROTOCOL_VERSIONS
    return bool(is_modern and declared and EXTENSION in (declared.extensions or {}))


def created(standing: Standing) -> dict[str, Any]:
    return {"resultType": "task", **_task(standing)}


def _task(standing: Standing) -> dict[str, Any]:
    run, approval = standing.call.run, standing.approval
    task = {
        "taskId": str(standing.id),
        "createdAt": run.created_at.isoformat(),
        "lastUpdatedAt": (run.finished_at or approval.decided_at or run.created_at).isoformat(),
        "ttlMs": None,
        "pollIntervalMs": POLL_MS,
    }
    if approval.closed_as == Closed.TAKEN_BACK:
        return {**task, "status": "cancelled", "statusMessage": Closed.TAKEN_BACK.label}
    if not standing.is_over:
        return {**task, "status": "working", "statusMessage": answers.progress(standing)}
    result = answers.final(standing).model_dump(by_alias=True, mode="json", exclude_none=True)
    return {**task, "status": "completed", "result": result}


async def _get(ctx: Context, params: TaskParams) -> dict[str, Any]:
    standing = await _with_own(ctx, params, calls.find)
    if standing.is_over:
        exchange.collects(ctx, standing.id)
    return _task(standing)


async def _update(ctx: Context, params: TaskParams) -> dict[str, Any]:
    """No task of ours asks its client for input, so there is never anything to update."""
    await _with_own(ctx, params, calls.find)
    return {}


async def _cancel(ctx: Context, params: TaskParams) -> dict[str, Any]:
    await _with_own(ctx, params, calls.withdraw)
    return {}


async def _with_own[T](ctx: Context, params: TaskParams, act: Callable[[Asker, str], T]) -> T:
    require_client_extension(ctx, EXTENSION)
    try:
        return await threads.query(partial(act, exchange.asker(ctx), params.task_id))
    except Call.DoesNotExist:
        raise MCPError(INVALID_PARAMS, "This client has no such task.") from None
