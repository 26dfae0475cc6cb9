# An OpenTelemetry Collector (the contrib distribution) that needs no credentials.
# It serves the metrics to Prometheus and logs a count of the spans and log records.
# Add an overlay to send them on: --config collector.yaml --config collector.viewer.yaml

receivers:
  otlp:
    protocols:
      http:
        # In a container, set COLLECTOR_HOST to 0.0.0.0.
        endpoint: ${env:COLLECTOR_HOST:-127.0.0.1}:4318

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 400
  batch:

exporters:
  debug:
  prometheus:
    endpoint: ${env:COLLECTOR_HOST:-127.0.0.1}:8889

extensions:
  health_check:
    endpoint: ${env:COLLECTOR_HOST:-127.0.0.1}:13133

service:
  extensions: [health_check]
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [debug]
    metrics:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [prometheus]
    logs:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [debug]
