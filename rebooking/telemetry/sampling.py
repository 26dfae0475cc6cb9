"""Which spans may start a trace. An idle system, with every page open, starts none."""

from collections.abc import Sequence

from opentelemetry.context import Context
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF, ALWAYS_ON, Sampler, SamplingResult
from opentelemetry.trace import Link, SpanKind, TraceState, get_current_span
from opentelemetry.util.types import Attributes

from approvals.telemetry import named

WRITES = ("POST", "PUT", "PATCH", "DELETE", "tools/call")


class WorkOnly(Sampler):
    """Leaves to the operator's sampler whatever is work: a write, a pass or a decision."""

    def __init__(self, configured: Sampler) -> None:
        self._configured = configured

    def should_sample(
        self,
        parent_context: Context | None,
        trace_id: int,
        name: str,
        kind: SpanKind | None = None,
        attributes: Attributes = None,
        links: Sequence[Link] | None = None,
        trace_state: TraceState | None = None,
    ) -> SamplingResult:
        parent = get_current_span(parent_context).get_span_context()
        if parent.is_valid and parent.is_remote:
            sampler = self._configured
        elif parent.is_valid:  # Most spans. This process has already decided on their trace.
            sampler = ALWAYS_ON if parent.trace_flags.sampled else ALWAYS_OFF
        elif any(link.context.trace_flags.sampled for link in links or ()):
            sampler = ALWAYS_ON  # An expiry, which a kept trace would be incomplete without.
        elif name.startswith(WRITES if kind == SpanKind.SERVER else named("")):
            sampler = self._configured
        else:
            sampler = ALWAYS_OFF
        return sampler.should_sample(
            parent_context, trace_id, name, kind, attributes, links, trace_state
        )

    def get_description(self) -> str:
        return f"WorkOnly{{{self._configured.get_description()}}}"
