"""A model call's span and metrics, after OpenTelemetry's conventions for GenAI."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from opentelemetry.trace import SpanKind, get_current_span

from agent import spans
from agent.errors import ModelFailed
from agent.llm import capture, config
from agent.llm.prompts import Completion, Prompt
from agent.llm.providers import Provider

_duration = spans.meter.create_histogram(
    "gen_ai.client.operation.duration",
    "s",
    "How long a model call took",
    explicit_bucket_boundaries_advisory=[0.01 * 2**power for power in range(14)],
)
_tokens = spans.meter.create_histogram(
    "gen_ai.client.token.usage",
    "{token}",
    "Tokens that a model call used",
    explicit_bucket_boundaries_advisory=[4**power for power in range(14)],
)


@contextmanager
def chat(provider: Provider, prompt: Prompt) -> Iterator[Callable[[Completion], None]]:
    """One attempt, inside the agent's span. Gives the function that records its answer."""
    agent_span = get_current_span()
    captures = config.captures_content() and agent_span.is_recording()
    labels: spans.Labels = {"gen_ai.operation.name": "chat", **_model(provider)}
    if provider.address:
        labels["server.address"], labels["server.port"] = provider.address
    attributes = {**labels, "gen_ai.conversation.id": prompt.conversation_id}

    def record(completion: Completion) -> None:
        answer: spans.Labels = {"gen_ai.response.finish_reasons": [completion.finish_reason]}
        if completion.model:
            answer["gen_ai.response.model"] = labels["gen_ai.response.model"] = completion.model
        for kind, used in ("input", completion.input_tokens), ("output", completion.output_tokens):
            if used is not None:
                answer[f"gen_ai.usage.{kind}_tokens"] = used
                _tokens.record(used, {**labels, "gen_ai.token.type": kind})
        span.set_attributes(answer)
        if captures:
            capture.record_completion(completion, span, agent_span)

    with (
        spans.span(f"chat {provider.model}", attributes, SpanKind.CLIENT) as span,
        spans.timed(_duration, labels),
    ):
        if captures:
            capture.record_prompt(prompt, span, agent_span)
        try:
            yield record
        except ModelFailed as error:
            count("error", provider, error)
            raise


def count(
    event: Literal["error", "retry", "fallback"], provider: Provider, error: ModelFailed
) -> None:
    labels = {**_model(provider), "error.type": error.error_type}
    spans.counter(f"gen_ai.{event}.count", f"{{{event}}}").add(1, labels)


def _model(provider: Provider) -> spans.Labels:
    return {"gen_ai.provider.name": provider.name, "gen_ai.request.model": provider.model}
