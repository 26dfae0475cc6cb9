"""The two approval spans and the two approval metrics. All of them follow the commit."""

import time
from functools import cache, partial

from django.db import transaction
from opentelemetry import metrics, trace
from opentelemetry.context import Context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from opentelemetry.util.types import AttributeValue

from approvals import policy
from approvals.conf import settings
from approvals.models import Approval, Outcome

WAIT_BOUNDS = [1.0, 5, 15, 30, 60, 120, 300, 600, 900]

Carrier = dict[str, str]

tracer = trace.get_tracer("approvals")
meter = metrics.get_meter("approvals")
_w3c = TraceContextTextMapPropagator()


def named(name: str) -> str:
    return f"{settings.TELEMETRY_PREFIX}.{name}"


def carry(context: Context | None = None) -> Carrier:
    """The current span, or the one in `context`, in a form that a row can keep."""
    carrier: Carrier = {}
    _w3c.inject(carrier, context)
    return carrier


def origin() -> Carrier:
    """The span that all passes of a new run go under. Outside a request, one is made for it."""
    if carrier := carry():
        return carrier
    with tracer.start_as_current_span(named("agent.message")):
        return carry()


def restore(carrier: Carrier) -> Context:
    """A context with the carried span and nothing of whoever is calling."""
    return _w3c.extract(carrier, Context())


def requested(approval: Approval) -> Carrier:
    name = named(f"approval.requested {approval.tool}")
    span = tracer.start_span(name, restore(approval.origin_trace), attributes=_figures(approval))
    # The row needs the span's id now. After a rollback it never ends, so it is never exported.
    transaction.on_commit(partial(span.end, time.time_ns()))
    return carry(trace.set_span_in_context(span))


def decided(approval: Approval) -> None:
    transaction.on_commit(partial(_decided, approval), robust=True)


def allowed(approval: Approval) -> None:
    transaction.on_commit(partial(_allowed, approval, _labels(approval)), robust=True)


def _allowed(approval: Approval, labels: dict[str, str]) -> None:
    if approval.decided_by_id:  # Ordered by hand, which is an approval even within the limit.
        labels[named("approval.outcome")] = Outcome.APPROVED.value
    _count().add(1, labels)


def _decided(approval: Approval) -> None:
    assert approval.decided_at
    since = approval.waiting_since  # None if it was ordered by hand, so that nobody waited.
    # The two times can come from the clocks of two machines.
    wait = max(0.0, (approval.decided_at - since).total_seconds()) if since else 0.0
    labels = _labels(approval)
    request = trace.get_current_span(restore(approval.requested_trace)).get_span_context()
    parent, linked = Context() if approval.outcome == Outcome.EXPIRED else None, [request]
    if approval.agent.startswith(policy.CLIENT):
        # The program's owner may see no trace but their own.
        parent = restore(approval.origin_trace)
        linked.append(trace.get_current_span().get_span_context())
    tracer.start_span(
        named(f"approval.decided {approval.tool}"),
        parent,
        attributes={**labels, **_figures(approval), named("approval.wait_seconds"): wait},
        links=[trace.Link(span) for span in linked if span.is_valid],
    ).end()
    _count().add(1, labels)
    if since:
        _wait().record(wait, labels)


def _labels(approval: Approval) -> dict[str, str]:
    # A run only gets this far with one of its agent's tools. Other callers can send any name.
    is_known = approval.run_id or approval.tool in policy.of(approval.agent).tools
    return {
        "gen_ai.tool.name": approval.tool if is_known else "_OTHER",
        named("approval.outcome"): str(approval.outcome),
    }


def _figures(approval: Approval) -> dict[str, AttributeValue]:
    figures: dict[str, AttributeValue] = {
        "gen_ai.tool.name": approval.tool,
        named("approval.limit"): float(approval.limit),
    }
    if approval.run_id:
        figures[named("run.id")] = str(approval.run_id)
    if approval.amount is not None:
        figures[named("approval.amount")] = float(approval.amount)
    return figures


@cache
def _count() -> metrics.Counter:
    return meter.create_counter(named("agent.approval.count"), "{approval}", "Approval outcomes")


@cache
def _wait() -> metrics.Histogram:
    policies = policy.every()
    waits = [rules.deadline_seconds for rules in policies]
    waits += [tool.deadline_seconds or 0 for rules in policies for tool in rules.tools.values()]
    bounds = list(WAIT_BOUNDS)
    while bounds[-1] <= max(waits):
        bounds.append(bounds[-1] * 2)
    return meter.create_histogram(
        named("agent.approval.wait.duration"),
        "s",
        "How long a request waited for a reviewer",
        explicit_bucket_boundaries_advisory=bounds,
    )
