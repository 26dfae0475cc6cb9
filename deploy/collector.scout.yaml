# An overlay for collector.yaml: sends everything to base14 Scout, with OAuth2 client credentials.

extensions:
  oauth2client:
    client_id: ${env:SCOUT_CLIENT_ID}
    client_secret: ${env:SCOUT_CLIENT_SECRET}
    token_url: ${env:SCOUT_TOKEN_URL}
    endpoint_params:
      audience: b14collector

exporters:
  otlp_http/scout:
    endpoint: ${env:SCOUT_ENDPOINT}
    auth:
      authenticator: oauth2client

service:
  # An overlay's list replaces the one under it.
  extensions: [health_check, oauth2client]
  pipelines:
    traces/scout: &to_scout
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlp_http/scout]
    metrics/scout: *to_scout
    logs/scout: *to_scout
