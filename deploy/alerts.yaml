# `severity: page` wakes someone. `ticket` waits for an engineer, and `desk` is for the duty desk.
# No rule counts a rejection. docs/runbook.md says what to do about each alert.

groups:
  # `increase` misses the value that a series starts with, and each process starts its own series.
  # So a series that is new counts in full. One that returns after a gap is not new, and neither
  # is one that appears because Prometheus has only just begun, or begun again, to watch the site.
  - name: rebooking-counts
    rules:
      - record: rebooking:watched
        expr: group(last_over_time(base14_agent_sweep_age_seconds[1h] offset 15m))
      - record: rebooking:runs:increase10m
        expr: >
          sum by (base14_run_state) (
            (base14_agent_run_count_total
              unless last_over_time(base14_agent_run_count_total[2h] offset 10m)
              and on () rebooking:watched)
            or increase(base14_agent_run_count_total[10m]))
      - record: rebooking:tool_calls:increase10m
        expr: >
          sum by (gen_ai_tool_name, error_type) (
            (mcp_client_operation_duration_seconds_count
              unless last_over_time(mcp_client_operation_duration_seconds_count[2h] offset 10m)
              and on () rebooking:watched)
            or increase(mcp_client_operation_duration_seconds_count[10m]))
      - record: rebooking:approvals:increase10m
        expr: >
          sum by (base14_approval_outcome) (
            (base14_agent_approval_count_total
              unless last_over_time(base14_agent_approval_count_total[2h] offset 10m)
              and on () rebooking:watched)
            or increase(base14_agent_approval_count_total[10m]))
      - record: rebooking:model_errors:increase10m
        expr: >
          sum by (gen_ai_provider_name) (
            (base14_gen_ai_error_count_total
              unless last_over_time(base14_gen_ai_error_count_total[2h] offset 10m)
              and on () rebooking:watched)
            or increase(base14_gen_ai_error_count_total[10m]))

  - name: rebooking-runs
    rules:
      - alert: RunsFailing
        expr: >
          (sum(rebooking:runs:increase10m{base14_run_state="failed"}) >= 3)
          / sum(rebooking:runs:increase10m) > 0.05
        labels: {severity: page}
        annotations: {summary: More than 5% of runs are failing.}
      - alert: ModelFailing
        expr: rebooking:model_errors:increase10m >= 5
        labels: {severity: ticket}
        annotations: {summary: "Calls to {{ $labels.gen_ai_provider_name }} are failing."}

  - name: rebooking-tools
    rules:
      - alert: ToolFailing
        expr: >
          (sum by (gen_ai_tool_name) (rebooking:tool_calls:increase10m{error_type!=""}) >= 5)
          / sum by (gen_ai_tool_name) (rebooking:tool_calls:increase10m) > 0.25
        labels: {severity: ticket}
        annotations: {summary: "Over 25% of calls to {{ $labels.gen_ai_tool_name }} fail."}
      - alert: AllowedCallStuck
        expr: max(base14_agent_approval_outstanding_age_seconds{base14_approval_use!="unknown"}) > 300
        labels: {severity: page}
        annotations: {summary: A call was allowed 5 minutes ago and has not been carried out.}
      - alert: CallInDoubt
        expr: max(base14_agent_approval_outstanding{base14_approval_use="unknown"}) > 0
        labels: {severity: desk}
        annotations: {summary: Nobody knows whether a call was carried out.}

  - name: rebooking-approvals
    rules:
      - alert: RequestWaiting
        # Four fifths of the default APPROVAL_TIMEOUT_SECONDS.
        expr: max(base14_agent_approval_pending_age_seconds) > 480
        labels: {severity: desk}
        annotations: {summary: A request has waited 8 minutes for a reviewer.}
      - alert: RequestsExpiring
        expr: sum(rebooking:approvals:increase10m{base14_approval_outcome="expired"}) >= 3
        labels: {severity: desk}
        annotations: {summary: Requests are expiring unanswered.}

  - name: rebooking-service
    rules:
      - alert: ServerErrors
        expr: >
          sum(rate(http_server_request_duration_seconds_count{
            job=~"(.*/)?agent-rebooking", http_response_status_code=~"5.."}[5m]))
          / sum(rate(http_server_request_duration_seconds_count{job=~"(.*/)?agent-rebooking"}[5m]))
          > 0.05
        for: 2m
        labels: {severity: page}
        annotations: {summary: More than 5% of requests get a server error.}
      - alert: SweeperStopped
        expr: max(base14_agent_sweep_age_seconds) > 120
        labels: {severity: page}
        annotations: {summary: No sweep has finished for 2 minutes.}
      - alert: NothingReported
        expr: absent(base14_agent_sweep_age_seconds)
        for: 5m
        labels: {severity: page}
        annotations: {summary: "The service, its database or the collector is down."}
