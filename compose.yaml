# The whole system on one Docker host. docs/deploying.md says how to start it.
name: agent-rebooking

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # It rotates, unlike the default.

x-health: &health
  interval: 10s
  timeout: 8s
  retries: 3
  start_period: 60s

x-app: &app
  <<: *service
  build: .
  read_only: true
  cap_drop: [ALL]
  tmpfs: [/tmp, "/data:uid=10001"]
  stop_grace_period: 30s
  extra_hosts: ["host.docker.internal:host-gateway"]
  env_file: .env
  environment:
    DATA_DIR: /data
    SECRET_KEY: ${SECRET_KEY:?set it in .env}
    AUDIT_KEY: ${AUDIT_KEY:?set it in .env}
    DATABASE_URL: postgres://rebooking:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/rebooking
    REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
    SITE_URL: ${SITE_URL:-http://127.0.0.1:8000}
    LLM_PROVIDER: ${LLM_PROVIDER:-ollama}
    OLLAMA_BASE_URL: ${OLLAMA_BASE_URL:-http://host.docker.internal:11434}
    OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-http://collector:4318}
    TRACE_URL: http://127.0.0.1:16686/trace/{trace_id}
    GRAFANA_PASSWORD: "" # .env holds it, and the product has no use for it.
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
  healthcheck:
    <<: *health
    test: [CMD-SHELL, find "$$DATA_DIR/heartbeat" -newermt "30 seconds ago" | grep -q .]

services:
  web:
    <<: *app
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]

  worker:
    <<: *app
    command: [worker]

  sweeper:
    <<: *app
    command: [sweep_approvals]

  postgres:
    <<: *service
    image: postgres:17.10-alpine
    shm_size: 256mb
    environment:
      POSTGRES_USER: rebooking
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *health
      # Over TCP, which is closed while the image sets a new database up.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, rebooking]

  redis:
    <<: *service
    image: redis:7.4.9-alpine
    # It holds only hints, so nothing is saved.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      <<: *health
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]

  # Its image has no program that could probe it, so Prometheus's scrape is its health check.
  collector:
    <<: *service
    image: otel/opentelemetry-collector-contrib:0.157.0
    command: [--config=/deploy/collector.yaml, --config=/deploy/collector.viewer.yaml]
    environment:
      COLLECTOR_HOST: 0.0.0.0
      VIEWER_ENDPOINT: http://jaeger:4318
    volumes: ["./deploy:/deploy:ro"]

  jaeger:
    <<: *service
    image: jaegertracing/jaeger:2.19.0
    ports: ["127.0.0.1:16686:16686"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:16686/"]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    command: [--config.file=/deploy/prometheus.yaml, --storage.tsdb.path=/prometheus]
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy:/deploy:ro", "prometheus:/prometheus"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *service
    image: grafana/grafana:12.3.1
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/dashboard.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./deploy/dashboard.json:/dashboards/dashboard.json:ro
      - ./deploy/grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/rebooking.yaml:ro
      - ./deploy/grafana/datasources.yaml:/etc/grafana/provisioning/datasources/rebooking.yaml:ro
      - grafana:/var/lib/grafana
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

  ollama:
    <<: *service
    profiles: [ollama]
    image: ollama/ollama:0.34.0
    volumes: ["ollama:/root/.ollama"]
    healthcheck:
      <<: *health
      test: [CMD, ollama, list]

volumes:
  postgres:
  prometheus:
  grafana:
  ollama:
