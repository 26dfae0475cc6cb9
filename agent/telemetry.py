"""The spans of a pass, after OpenTelemetry's conventions for GenAI and MCP."""

import json
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from uuid import UUID

from opentelemetry import context, trace
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.util.types import AttributeValue

from agent.models import Run
from agent.prompts import Completion, Prompt, Tool
from agent.providers import Provider
from approvals.telemetry import named, restore

tracer = trace.get_tracer("agent")


@contextmanager
def run_pass(run: Run) -> Iterator[Span]:
    """In the trace of the request that began the run, whoever woke it."""
    outer = context.attach(restore(run.trace))
    try:
        name = named("agent.run" if run.passes == 1 else "agent.resume")
        with _span(name, {named("run.id"): str(run.pk)}) as span:
            yield span
    finally:
        context.detach(outer)


def invoke_agent(
    name: str, provider: Provider, conversation_id: UUID, tools: Sequence[Tool]
) -> AbstractContextManager[Span]:
    definitions = [{"type": "function", "name": tool.name} for tool in tools]
    attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.provider.name": provider.name,
        "gen_ai.agent.name": name,
        "gen_ai.conversation.id": str(conversation_id),
        "gen_ai.tool.definitions": json.dumps(definitions),
    }
    return _span(f"invoke_agent {name}", {**attributes})


def chat(provider: Provider, prompt: Prompt) -> AbstractContextManager[Span]:
    attributes: dict[str, AttributeValue] = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": provider.name,
        "gen_ai.request.model": provider.model,
        "gen_ai.conversation.id": prompt.conversation_id,
    }
    if provider.address:
        attributes["server.address"], attributes["server.port"] = provider.address
    return _span(f"chat {provider.model}", attributes, SpanKind.CLIENT)


def record_completion(span: Span, completion: Completion) -> None:
    found: dict[str, AttributeValue | None] = {
        "gen_ai.response.model": completion.model or None,
        "gen_ai.response.finish_reasons": [completion.finish_reason],
        "gen_ai.usage.input_tokens": completion.input_tokens,
        "gen_ai.usage.output_tokens": completion.output_tokens,
    }
    span.set_attributes({name: value for name, value in found.items() if value is not None})


def execute_tool(tool: str, call_id: UUID, protocol: str) -> AbstractContextManager[Span]:
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": tool,
        "gen_ai.tool.call.id": str(call_id),
        "gen_ai.tool.type": "function",
        "mcp.method.name": "tools/call",
        "mcp.protocol.version": protocol,
    }
    return _span(f"execute_tool {tool}", {**attributes})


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
    name: str, attributes: dict[str, AttributeValue], kind: SpanKind = SpanKind.INTERNAL
) -> Iterator[Span]:
    """An exception's text may quote a traveller, so only its type is recorded."""
    span = tracer.start_span(name, kind=kind, attributes=attributes)
    try:
        with under(span):
            yield span
    except Exception as error:
        mark_failed(span, error_type(error))
        raise
    finally:
        span.end()
