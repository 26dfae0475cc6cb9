"""Making spans and timing calls. An exception may quote someone, so only its type is recorded."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache

from opentelemetry import context, metrics, trace
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.util.types import AttributeValue

from agent.errors import RunTimedOut
from approvals.telemetry import named

Labels = dict[str, AttributeValue]

tracer = trace.get_tracer("agent")
meter = metrics.get_meter("agent")


@contextmanager
def span(
    name: str, attributes: Mapping[str, AttributeValue], kind: SpanKind = SpanKind.INTERNAL
) -> Iterator[Span]:
    started = tracer.start_span(name, kind=kind, attributes=attributes)
    outer = context.attach(trace.set_span_in_context(started))
    try:
        yield started
    except RunTimedOut:
        raise  # Only the pass's span is marked for this, and not whatever was under way.
    except Exception as error:
        mark_failed(started, error_type(error))
        raise
    finally:
        context.detach(outer)
        started.end()


@contextmanager
def timed(histogram: metrics.Histogram, labels: Labels) -> Iterator[None]:
    started = time.perf_counter()
    try:
        yield
    except Exception as error:
        labels["error.type"] = error_type(error)
        raise
    finally:
        histogram.record(time.perf_counter() - started, labels)


@cache
def counter(name: str, unit: str) -> metrics.Counter:
    return meter.create_counter(named(name), unit)


def mark_failed(failed: Span, error_type: str) -> None:
    failed.set_attribute("error.type", error_type)
    failed.set_status(StatusCode.ERROR)


def error_type(error: Exception) -> str:
    return getattr(error, "error_type", None) or type(error).__qualname__
