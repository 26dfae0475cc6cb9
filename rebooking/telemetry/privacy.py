"""Libraries record addresses, URLs and the text of exceptions. None of that leaves the process."""

import re
from collections.abc import Sequence

from django.http import HttpRequest
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.trace import SpanKind, Status, StatusCode

OUR_PACKAGES = ("agent", "approvals", "rebooking")
REFUSALS = range(400, 500)
# Our own deadline ends such a request, and marks `chat` or the pass, whichever ran out of time.
CUT_SHORT = ("ReadTimeout", "WriteTimeout")
HARMLESS = frozenset(
    {
        "error.type",
        "gen_ai.operation.name",
        "gen_ai.tool.name",
        "http.request.method",
        "http.response.status_code",
        "http.route",
        "jsonrpc.request.id",
        "mcp.method.name",
        "mcp.protocol.version",
        "network.protocol.version",
        "rpc.response.status_code",
        "server.address",
        "server.port",
        "url.scheme",
    }
)


def is_ours(name: str) -> bool:
    """Whether a tracer or a logger is in our code, which takes care what it records."""
    return name.partition(".")[0] in OUR_PACKAGES


def route_of(request: HttpRequest) -> str:
    """As in `/runs/{runId}`. The path itself can hold a booking's reference or a link's token."""
    match = request.resolver_match
    return "/" + re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", match.route) if match else ""


class Discreet(SpanExporter):
    """Hands on our own spans as they are, and those of libraries with only what is harmless."""

    def __init__(self, exporter: SpanExporter) -> None:
        self._exporter = exporter

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        return self._exporter.export([_discreet(span) for span in spans])

    def shutdown(self) -> None:
        self._exporter.shutdown()


def _discreet(span: ReadableSpan) -> ReadableSpan:
    if span.instrumentation_scope and is_ours(span.instrumentation_scope.name):
        return span
    attributes = {key: value for key, value in (span.attributes or {}).items() if key in HARMLESS}
    if host := attributes.get("server.address"):  # Django's instrumentation leaves the port on.
        attributes["server.address"] = re.sub(r"^([^:]*|\[.*\]):\d+$", r"\1", str(host))
    status = span.status.status_code
    if span.kind == SpanKind.SERVER and attributes.get("http.response.status_code") in REFUSALS:
        status = StatusCode.UNSET  # Django raises its 403s and 404s, which are no failures.
    if attributes.get("error.type") in CUT_SHORT:
        status = StatusCode.UNSET
        del attributes["error.type"]
    for event in span.events if status == StatusCode.ERROR else ():
        if kind := (event.attributes or {}).get("exception.type"):
            attributes["error.type"] = kind
    return ReadableSpan(
        span.name,
        span.context,
        span.parent,
        span.resource,
        attributes,
        links=span.links,
        kind=span.kind,
        status=Status(status),
        start_time=span.start_time,
        end_time=span.end_time,
        instrumentation_scope=span.instrumentation_scope,
    )
