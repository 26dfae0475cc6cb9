"""Starting the SDK, and flushing it when the process ends."""

import atexit
import math
import os
import time
from collections.abc import Callable, Collection
from threading import Event, Thread

from django.conf import settings
from django.db.backends.signals import connection_created
from django.http import HttpRequest, HttpResponse
from opentelemetry import metrics, trace
from opentelemetry._logs import set_logger_provider
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.django import DjangoInstrumentor
from opentelemetry.instrumentation.httpx import HTTPXClientInstrumentor
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from rebooking.telemetry import database, privacy, sampling, variables

FLUSH_SECONDS = 3
OF_ONE_PROCESS = ("service.instance.", "host.", "process.", "container.", "k8s.pod.", "k8s.node.")


def start(signals: Collection[str]) -> None:
    for name, value in variables.DEFAULTS.items():
        os.environ.setdefault(name, value)
    starters = {"traces": _traces, "metrics": _metrics, "logs": _logs}
    _at_exit([starters[signal](_resource()) for signal in signals])
    DjangoInstrumentor().instrument(
        response_hook=_name_by_route,
        excluded_urls="/health$",
        # Innermost, so it costs nothing for a request that other middleware answers.
        middleware_position=len(settings.MIDDLEWARE),
    )
    HTTPXClientInstrumentor().instrument(meter_provider=metrics.NoOpMeterProvider())


def shared_meter() -> tuple[metrics.Meter, Callable[[], object]]:
    """A meter that speaks for all processes as one, and the function that sends its values."""
    shared = {
        key: value
        for key, value in _resource().attributes.items()
        if not key.startswith(OF_ONE_PROCESS)
    }
    reader = PeriodicExportingMetricReader(OTLPMetricExporter(), math.inf)
    provider = MeterProvider([reader], Resource(shared), shutdown_on_exit=False)
    return provider.get_meter("rebooking"), reader.collect


def _resource() -> Resource:
    named_by_us = Resource.create({"service.name": "agent-rebooking"})
    return named_by_us.merge(OTELResourceDetector().detect())  # The operator's values win.


def _traces(resource: Resource) -> Callable[[], object]:
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    provider.sampler = sampling.WorkOnly(provider.sampler)
    provider.add_span_processor(BatchSpanProcessor(privacy.Discreet(OTLPSpanExporter())))
    trace.set_tracer_provider(provider)
    connection_created.connect(database.watch)
    return provider.shutdown


def _metrics(resource: Resource) -> Callable[[], object]:
    reader = PeriodicExportingMetricReader(OTLPMetricExporter())
    provider = MeterProvider([reader], resource, shutdown_on_exit=False)
    metrics.set_meter_provider(provider)
    return provider.shutdown


def _logs(resource: Resource) -> Callable[[], object]:
    provider = LoggerProvider(resource, shutdown_on_exit=False)
    provider.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
    set_logger_provider(provider)
    return provider.shutdown


def _name_by_route(span: trace.Span, request: HttpRequest, response: HttpResponse) -> None:
    if span.is_recording() and (route := privacy.route_of(request)):
        span.update_name(f"{request.method} {route}")
        span.set_attribute("http.route", route)


def _at_exit(flushes: list[Callable[[], object]]) -> None:
    """Flush side by side and briefly: left to itself, the SDK waits out a dead collector."""
    exiting = Event()

    def flush_on_exit(flush: Callable[[], object]) -> None:
        exiting.wait()
        flush()

    # No thread can be started once the interpreter is exiting.
    threads = [Thread(target=flush_on_exit, args=[flush], daemon=True) for flush in flushes]
    for thread in threads:
        thread.start()

    @atexit.register
    def wait() -> None:
        exiting.set()
        deadline = time.monotonic() + FLUSH_SECONDS
        for thread in threads:
            thread.join(deadline - time.monotonic())
