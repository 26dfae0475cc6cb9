import os

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.template import Context, Template

from rebooking import environment
from rebooking.telemetry import variables
from tests.support.processes import manage

ENDPOINT = "http://127.0.0.1:4318"


@pytest.fixture
def read(monkeypatch):
    """Reads the given variables alone. Nothing is started, so nothing is sent."""

    def read(**given):
        monkeypatch.setattr(os, "environ", given)
        return variables.read()

    return read


@pytest.mark.parametrize(
    ("given", "signals"),
    [
        ({}, []),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": ""}, []),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": ENDPOINT}, ["traces", "metrics", "logs"]),
        ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{ENDPOINT}/v1/traces"}, ["traces"]),
        (
            {"OTEL_EXPORTER_OTLP_ENDPOINT": ENDPOINT, "OTEL_LOGS_EXPORTER": "none"},
            ["traces", "metrics"],
        ),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": ENDPOINT, "OTEL_SDK_DISABLED": "TRUE"}, []),
    ],
)
def test_only_a_signal_with_an_endpoint_is_exported(read, given, signals):
    assert read(**given).signals == signals


@pytest.mark.parametrize(
    ("value", "captures"), [("", False), ("false", False), ("true", True), ("SPAN_ONLY", True)]
)
def test_content_is_captured_only_when_asked(read, value, captures):
    assert (
        read(OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=value).captures_content == captures
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "collector:4318"),
        ("OTEL_EXPORTER_OTLP_METRICS_PROTOCOL", "grpc"),
        ("OTEL_EXPORTER_OTLP_HEADERS", "Bearer hunter2"),
        ("OTEL_EXPORTER_OTLP_CERTIFICATE", "/no/such.pem"),
        ("OTEL_TRACES_SAMPLER", "sometimes"),
        ("OTEL_TRACES_SAMPLER_ARG", "50"),
        ("OTEL_METRIC_EXPORT_INTERVAL", "10s"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "77"),
        ("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "yes please"),
    ],
)
def test_a_bad_value_is_named_and_not_shown(read, name, value):
    with pytest.raises(ImproperlyConfigured, match=name) as refusal:
        read(**{name: value})
    assert value not in str(refusal.value)


def test_the_env_file_counts_and_the_environment_wins(read, monkeypatch, tmp_path):
    path = tmp_path / ".env"
    path.write_text(f"OTEL_EXPORTER_OTLP_ENDPOINT={ENDPOINT}\nOTEL_SERVICE_NAME=filed\nOTHER=1")
    monkeypatch.setitem(environment.Environment.model_config, "env_file", path)

    assert read(OTEL_SERVICE_NAME="set").signals

    assert os.environ == {"OTEL_EXPORTER_OTLP_ENDPOINT": ENDPOINT, "OTEL_SERVICE_NAME": "set"}


def test_a_bad_value_stops_any_command():
    result = manage("verify_audit", OTEL_EXPORTER_OTLP_ENDPOINT="collector")

    assert result.returncode == 1
    assert result.stderr.startswith(
        "Cannot start. Check these settings: OTEL_EXPORTER_OTLP_ENDPOINT"
    )


def test_without_an_endpoint_the_sdk_is_never_imported():
    result = manage("sweep_approvals", "--once", PYTHONPROFILEIMPORTTIME=1)

    assert result.returncode == 0
    assert "opentelemetry.trace" in result.stderr
    assert "opentelemetry.sdk" not in result.stderr


def test_a_trace_id_is_a_link_once_there_is_a_viewer(settings):
    def shown(trace_id):
        return Template("{% load approvals %}{{ id|trace_link }}").render(Context({"id": trace_id}))

    assert shown("ab12") == "ab12"
    settings.TRACE_URL = 'https://viewer.example/?q={"id":"{trace_id}"}'
    assert 'href="https://viewer.example/?q={&quot;id&quot;:&quot;ab12&quot;}"' in shown("ab12")
    assert shown("") == ""


def test_a_viewers_address_needs_a_place_for_the_id(monkeypatch):
    monkeypatch.setenv("TRACE_URL", "https://viewer.example/trace/{trace_id}")
    assert environment.read().TRACE_URL
    monkeypatch.setenv("TRACE_URL", "https://viewer.example/trace/")
    with pytest.raises(ImproperlyConfigured, match="TRACE_URL"):
        environment.read()
