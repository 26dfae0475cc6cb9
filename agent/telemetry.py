"""The spans and metrics of a pass, after OpenTelemetry's conventions for GenAI and MCP."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any
from uuid import UUID

from opentelemetry import context, trace
from opentelemetry.trace import Span

from agent import spans
from agent.llm.prompts import Tool
from agent.models import Run
from agent.spans import Labels
from approvals.telemetry import named, restore

if TYPE_CHECKING:
    from mcp.server.context import CallNext, HandlerResult, ServerRequestContext

    from agent.llm.providers import Provider


TOOL_ERROR = "tool_error"
MCP_BOUNDS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300]

_client_duration, _server_duration = (
    spans.meter.create_histogram(
        f"mcp.{side}.operation.duration",
        "s",
        f"How long a tool call took, as its {side} saw it",
        explicit_bucket_boundaries_advisory=MCP_BOUNDS,
    )
    for side in ("client", "server")
)


@contextmanager
def in_trace_of(run: Run) -> Iterator[None]:
    """The trace of the request that began the run, whoever woke it."""
    outer = context.attach(restore(run.trace))
    try:
        yield
    finally:
        context.detach(outer)


@contextmanager
def run_pass(run: Run) -> Iterator[Span]:
    name = named("agent.run" if run.passes == 1 else "agent.resume")
    with in_trace_of(run), spans.span(name, {named("run.id"): str(run.pk)}) as span:
        yield span
        count_if_ended(run)


def count_if_ended(run: Run) -> None:
    if run.finished_at:
        spans.counter("agent.run.count", "{run}").add(1, {named("run.state"): str(run.state)})


@contextmanager
def invoke_agent(
    name: str, provider: Provider, conversation_id: UUID, tools: Sequence[Tool]
) -> Iterator[Span]:
    definitions = [{"type": "function", "name": tool.name} for tool in tools]
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.provider.name": provider.name,
        "gen_ai.agent.name": name,
        "gen_ai.conversation.id": str(conversation_id),
        "gen_ai.tool.definitions": json.dumps(definitions),
    }
    with spans.span(f"invoke_agent {name}", attributes) as span:
        yield span


@contextmanager
def execute_tool(
    tool: str, call_id: UUID, protocol: str | None = None
) -> Iterator[Callable[[], None]]:
    """Gives the function to call if the tool answers with an error.

    Without a `protocol` it is a plain call. That is timed too, as alerts read the metric.
    """
    labels = _tool_call(tool, protocol)
    attributes = {**labels, "gen_ai.tool.call.id": str(call_id), "gen_ai.tool.type": "function"}

    def answered_with_error() -> None:
        labels["error.type"] = TOOL_ERROR
        spans.mark_failed(span, TOOL_ERROR)

    with (
        spans.span(f"execute_tool {tool}", attributes) as span,
        spans.timed(_client_duration, labels),
    ):
        yield answered_with_error


async def time_tool_calls(
    ctx: ServerRequestContext[Any, Any], call_next: CallNext
) -> HandlerResult:
    """An MCP server's middleware. The MCP SDK makes the server's span, but no metric."""
    if ctx.method != "tools/call" or not ctx.params:
        return await call_next(ctx)
    labels = _tool_call(ctx.params["name"], ctx.protocol_version)
    with spans.timed(_server_duration, labels):
        result = await call_next(ctx)
        if isinstance(result, dict) and result.get("isError"):
            labels["error.type"] = TOOL_ERROR
        return result


def _tool_call(tool: str, protocol: str | None) -> Labels:
    labels: Labels = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool}
    if protocol:
        labels |= {"mcp.method.name": "tools/call", "mcp.protocol.version": protocol}
    return labels


def under(span: Span) -> AbstractContextManager[Span]:
    """Make `span` the parent for a while, without blaming it for what goes wrong."""
    return trace.use_span(span, record_exception=False, set_status_on_exception=False)
