"""An OTLP receiver on loopback, which keeps what it is sent."""

import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1 import trace_pb2

from tests.support.processes import eventually


@dataclass
class Span:
    name: str
    kind: str
    trace_id: str
    id: str
    parent_id: str
    attributes: dict
    links: list
    status: str
    start: int
    end: int
    resource: dict = field(repr=False)


@dataclass
class Point:
    """The latest value of one series. `data` is the protobuf data point."""

    name: str
    kind: str
    unit: str
    attributes: dict
    resource: dict
    data: object

    @property
    def value(self):
        """For a histogram, its count."""
        return getattr(
            self.data, "count" if self.kind == "histogram" else self.data.WhichOneof("value")
        )


@dataclass
class Log:
    severity: str
    body: str
    attributes: dict
    trace_id: str
    span_id: str


class Receiver(ThreadingHTTPServer):
    """`with Receiver() as otlp: serve(**otlp.environment)`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.environment = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": self.url,
            "OTEL_BSP_SCHEDULE_DELAY": 50,
            "OTEL_BLRP_SCHEDULE_DELAY": 50,
            "OTEL_METRIC_EXPORT_INTERVAL": 150,
        }
        self.bodies, self.spans, self.logs, self.history = [], [], [], []
        self.reports = 0
        """How often a process has sent its own metrics."""
        self.answering = threading.Event()
        """Clear it to leave every export hanging."""
        self.answering.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A sender that has been killed is no fault."""

    def find(self, name, having=None):
        return [s for s in self.spans if s.name == name and _has(s.attributes, having)]

    def span(self, name, having=None):
        """Waits for it. There must be only one."""
        [span] = eventually(lambda: self.find(name, having))
        return span

    def trace(self, trace_id):
        return sorted((s for s in self.spans if s.trace_id == trace_id), key=lambda s: s.start)

    def outline(self, trace_id, databases=False):
        """A line for each span, indented under its parent, with `!` after one in error."""
        spans = self.trace(trace_id)
        known = {span.id for span in spans}

        def lines(span, depth):
            if databases or "db.system.name" not in span.attributes:
                yield "  " * depth + span.name + " !" * (span.status == "ERROR")
            for child in spans:
                if child.parent_id == span.id:
                    yield from lines(child, depth + 1)

        return [line for span in spans if span.parent_id not in known for line in lines(span, 0)]

    def points(self, name, having=None):
        latest = {
            (str(point.attributes), str(point.resource)): point
            for point in list(self.history)
            if point.name == name and _has(point.attributes, having)
        }
        return list(latest.values())

    def total(self, name, having=None):
        """The sum over all series, as a dashboard would take it."""
        return sum(point.value for point in self.points(name, having))

    def take_traces(self, body):
        for group in ExportTraceServiceRequest.FromString(body).resource_spans:
            resource = _plain(group.resource.attributes)
            self.spans += [
                Span(
                    span.name,
                    trace_pb2.Span.SpanKind.Name(span.kind).removeprefix("SPAN_KIND_"),
                    span.trace_id.hex(),
                    span.span_id.hex(),
                    span.parent_span_id.hex(),
                    _plain(span.attributes),
                    [(link.trace_id.hex(), link.span_id.hex()) for link in span.links],
                    ("UNSET", "OK", "ERROR")[span.status.code],
                    span.start_time_unix_nano,
                    span.end_time_unix_nano,
                    resource,
                )
                for scope in group.scope_spans
                for span in scope.spans
            ]

    def take_metrics(self, body):
        for group in ExportMetricsServiceRequest.FromString(body).resource_metrics:
            resource = _plain(group.resource.attributes)
            self.history += [
                Point(metric.name, kind, metric.unit, _plain(data.attributes), resource, data)
                for scope in group.scope_metrics
                for metric in scope.metrics
                for kind in [metric.WhichOneof("data")]
                for data in getattr(metric, kind).data_points
            ]
            self.reports += "service.instance.id" in resource

    def take_logs(self, body):
        self.logs += [
            Log(
                record.severity_text,
                record.body.string_value,
                _plain(record.attributes),
                record.trace_id.hex(),
                record.span_id.hex(),
            )
            for group in ExportLogsServiceRequest.FromString(body).resource_logs
            for scope in group.scope_logs
            for record in scope.log_records
        ]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.bodies.append(body)
        getattr(self.server, f"take_{self.path.removeprefix('/v1/')}")(body)
        self.server.answering.wait()
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


def _plain(attributes):
    return {pair.key: _value(pair.value) for pair in attributes}


def _value(value):
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_value(item) for item in value.array_value.values]
    return getattr(value, kind)


def _has(attributes, wanted):
    return all(attributes.get(name) == value for name, value in (wanted or {}).items())
