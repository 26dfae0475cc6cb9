"""The spans and metrics of a pass, after OpenTelemetry's conventions for GenAI and MCP."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any
from uuid import UUID

from django.conf import settings
from opentelemetry import context, metrics, trace
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.util.types import AttributeValue

from agent.leases import RunTimedOut
from agent.llm import capture
from agent.llm.prompts import Completion, Prompt, Tool
from agent.models import Run
from approvals.telemetry import named, restore

if TYPE_CHECKING:
    from mcp.server.context import CallNext, HandlerResult, ServerRequestContext

    from agent.llm.providers import Provider

Labels = dict[str, AttributeValue]

TOOL_ERROR = "tool_error"
MCP_BOUNDS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300]

tracer = trace.get_tracer("agent")
meter = metrics.get_meter("agent")

_chat_duration = meter.create_histogram(
    "gen_ai.client.operation.duration",
    "s",
    "How long a model call took",
    explicit_bucket_boundaries_advisory=[0.01 * 2**power for power in range(14)],
)
_tokens = meter.create_histogram(
    "gen_ai.client.token.usage",
    "{token}",
    "Tokens that a model call used",
    explicit_bucket_boundaries_advisory=[4**power for power in range(14)],
)
_client_duration, _server_duration = (
    meter.create_histogram(
        f"mcp.{side}.operation.duration",
        "s",
        f"How long a tool call took, as its {side} saw it",
        explicit_bucket_boundaries_advisory=MCP_BOUNDS,
    )
    for side in ("client", "server")
)


@dataclass
class _Agent:
    span: Span
    has_input: bool = False


_agent: ContextVar[_Agent | None] = ContextVar("agent", default=None)
_chat_labels: ContextVar[Labels] = ContextVar("chat_labels")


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
    with in_trace_of(run), _span(name, {named("run.id"): str(run.pk)}) as span:
        yield span
        count_if_ended(run)


def count_if_ended(run: Run) -> None:
    if run.finished_at:
        _counter("agent.run.count", "{run}").add(1, {named("run.state"): str(run.state)})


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
    with _span(f"invoke_agent {name}", attributes) as span, _holding(_agent, _Agent(span)):
        yield span


@contextmanager
def chat(provider: Provider, prompt: Prompt) -> Iterator[Span]:
    labels: Labels = {"gen_ai.operation.name": "chat", **_model(provider)}
    if provider.address:
        labels["server.address"], labels["server.port"] = provider.address
    attributes = {**labels, "gen_ai.conversation.id": prompt.conversation_id}
    with (
        _span(f"chat {provider.model}", attributes, SpanKind.CLIENT) as span,
        _holding(_chat_labels, labels),
        _timed(_chat_duration, labels),
    ):
        if settings.CAPTURE_MESSAGE_CONTENT and span.is_recording():
            span.set_attributes(content := capture.of_prompt(prompt))
            if (agent := _agent.get()) and not agent.has_input:
                agent.span.set_attributes(content)
                agent.has_input = True
        yield span


def record_completion(span: Span, completion: Completion) -> None:
    """Call it inside `chat`."""
    labels = _chat_labels.get()
    span.set_attribute("gen_ai.response.finish_reasons", [completion.finish_reason])
    if completion.model:
        span.set_attribute("gen_ai.response.model", completion.model)
        labels["gen_ai.response.model"] = completion.model
    for kind, tokens in (("input", completion.input_tokens), ("output", completion.output_tokens)):
        if tokens is not None:
            span.set_attribute(f"gen_ai.usage.{kind}_tokens", tokens)
            _tokens.record(tokens, {**labels, "gen_ai.token.type": kind})
    if settings.CAPTURE_MESSAGE_CONTENT and span.is_recording():
        span.set_attributes(content := capture.of_completion(completion))
        if agent := _agent.get():
            agent.span.set_attributes(content)


def count_error(provider: Provider, error: Exception) -> None:
    """One attempt at `provider` failed."""
    _count("error", provider, error)


def count_retry(provider: Provider, error: Exception) -> None:
    """`provider` is about to be tried again after `error`."""
    _count("retry", provider, error)


def count_fallback(provider: Provider, error: Exception) -> None:
    """`provider` is given up for another after `error`."""
    _count("fallback", provider, error)


def _count(event: str, provider: Provider, error: Exception) -> None:
    labels = {**_model(provider), "error.type": error_type(error)}
    _counter(f"gen_ai.{event}.count", f"{{{event}}}").add(1, labels)


@cache
def _counter(name: str, unit: str) -> metrics.Counter:
    return meter.create_counter(named(name), unit)


def _model(provider: Provider) -> Labels:
    return {"gen_ai.provider.name": provider.name, "gen_ai.request.model": provider.model}


@contextmanager
def execute_tool(tool: str, call_id: UUID, protocol: str) -> Iterator[Callable[[], None]]:
    """Gives the function to call if the tool answers with an error."""
    labels = _tool_call(tool, protocol)
    attributes = {**labels, "gen_ai.tool.call.id": str(call_id), "gen_ai.tool.type": "function"}

    def answered_with_error() -> None:
        labels["error.type"] = TOOL_ERROR
        mark_failed(span, TOOL_ERROR)

    with _span(f"execute_tool {tool}", attributes) as span, _timed(_client_duration, labels):
        yield answered_with_error


async def time_tool_calls(
    ctx: ServerRequestContext[Any, Any], call_next: CallNext
) -> HandlerResult:
    """An MCP server's middleware. The MCP SDK makes the server's span, but no metric."""
    if ctx.method != "tools/call" or not ctx.params:
        return await call_next(ctx)
    labels = _tool_call(ctx.params["name"], ctx.protocol_version)
    with _timed(_server_duration, labels):
        result = await call_next(ctx)
        if isinstance(result, dict) and result.get("isError"):
            labels["error.type"] = TOOL_ERROR
        return result


def _tool_call(tool: str, protocol: str) -> Labels:
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": tool,
        "mcp.method.name": "tools/call",
        "mcp.protocol.version": protocol,
    }


def under(span: Span) -> AbstractContextManager[Span]:
    """Make `span` the parent for a while, without blaming it for what goes wrong."""
    return trace.use_span(span, record_exception=False, set_status_on_exception=False)


def mark_failed(span: Span, error_type: str) -> None:
    span.set_attribute("error.type", error_type)
    span.set_status(StatusCode.ERROR)


def error_type(error: Exception) -> str:
    return getattr(error, "error_type", None) or type(error).__qualname__


@contextmanager
def _span(
    name: str, attributes: Mapping[str, AttributeValue], kind: SpanKind = SpanKind.INTERNAL
) -> Iterator[Span]:
    """An exception's text may quote a traveller, so only its type is recorded."""
    span = tracer.start_span(name, kind=kind, attributes=attributes)
    try:
        with under(span):
            yield span
    except RunTimedOut:
        raise  # The pass takes the blame, and not whatever was under way.
    except Exception as error:
        mark_failed(span, error_type(error))
        raise
    finally:
        span.end()


@contextmanager
def _timed(histogram: metrics.Histogram, labels: Labels) -> Iterator[None]:
    started = time.perf_counter()
    try:
        yield
    except Exception as error:
        labels["error.type"] = error_type(error)
        raise
    finally:
        histogram.record(time.perf_counter() - started, labels)


@contextmanager
def _holding[T](variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
