# An overlay for collector.yaml: sends traces to a viewer that takes OTLP, such as Jaeger or Tempo.

exporters:
  otlp_http/viewer:
    endpoint: ${env:VIEWER_ENDPOINT}

service:
  pipelines:
    traces/viewer:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlp_http/viewer]
