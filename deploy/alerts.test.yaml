# promtool test rules deploy/alerts.test.yaml

rule_files: [alerts.yaml]
evaluation_interval: 1m
group_eval_order: [rebooking-counts, rebooking-runs, rebooking-tools, rebooking-approvals, rebooking-service]

tests:
  - name: A busy day of rejections, with a few faults, fires nothing
    interval: 1m
    input_series:
      - {series: 'base14_agent_approval_count_total{base14_approval_outcome="rejected"}', values: 0+100x30}
      - {series: 'base14_agent_run_count_total{base14_run_state="completed"}', values: 0+100x30}
      - {series: 'base14_agent_run_count_total{base14_run_state="failed"}', values: 0+1x30}
      - {series: 'mcp_client_operation_duration_seconds_count{gen_ai_tool_name="lookup_booking"}', values: 0+100x30}
      - {series: 'mcp_client_operation_duration_seconds_count{gen_ai_tool_name="lookup_booking", error_type="tool_error"}', values: 0+10x30}
      - {series: 'base14_gen_ai_error_count_total{gen_ai_provider_name="ollama"}', values: 50x30}
      - {series: 'http_server_request_duration_seconds_count{job="agent-rebooking", http_response_status_code="409"}', values: 0+100x30}
      - {series: 'http_server_request_duration_seconds_count{job="another", http_response_status_code="500"}', values: 0+100x30}
      - {series: 'base14_agent_approval_outstanding{base14_approval_use="started"}', values: 4x30}
      - {series: 'base14_agent_approval_outstanding_age_seconds{base14_approval_use="started"}', values: 1x30}
      - {series: base14_agent_approval_pending_age_seconds, values: 200x30}
      - {series: base14_agent_sweep_age_seconds, values: 9x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 25m, exp_samples: []}

  - name: Failed runs page, even as a process's first values, and then stop paging
    interval: 1m
    input_series:
      - {series: 'base14_agent_run_count_total{base14_run_state="failed", instance="a"}', values: _x14 2x20}
      - {series: 'base14_agent_run_count_total{base14_run_state="failed", instance="b"}', values: _x16 1x20}
      - {series: 'base14_gen_ai_error_count_total{gen_ai_provider_name="ollama"}', values: _x14 9x20}
      - {series: base14_agent_sweep_age_seconds, values: 9x40}
    alert_rule_test:
      - {alertname: RunsFailing, eval_time: 15m}
      - {alertname: RunsFailing, eval_time: 30m}
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS)
        eval_time: 18m
        exp_samples:
          - {labels: '{alertname="RunsFailing", severity="page"}', value: 1}
          - {labels: '{alertname="ModelFailing", severity="ticket"}', value: 1}

  - name: A failing tool and an unattended desk page nobody
    interval: 1m
    input_series:
      - {series: 'mcp_client_operation_duration_seconds_count{gen_ai_tool_name="rebook", error_type="tool_error"}', values: 0+2x30}
      - {series: 'base14_agent_run_count_total{base14_run_state="completed"}', values: 0+2x30}
      - {series: 'base14_agent_approval_count_total{base14_approval_outcome="expired"}', values: 0+1x30}
      - {series: 'base14_agent_approval_outstanding{base14_approval_use="unknown"}', values: 1x30}
      - {series: 'base14_agent_approval_outstanding_age_seconds{base14_approval_use="unknown"}', values: 0+60x30}
      - {series: base14_agent_approval_pending_age_seconds, values: 590x30}
      - {series: base14_agent_sweep_age_seconds, values: 9x30}
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS)
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="ToolFailing", severity="ticket"}', value: 1}
          - {labels: '{alertname="CallInDoubt", severity="desk"}', value: 1}
          - {labels: '{alertname="RequestWaiting", severity="desk"}', value: 1}
          - {labels: '{alertname="RequestsExpiring", severity="desk"}', value: 1}

  - name: Stopped workers, a stopped sweeper and server errors page
    interval: 1m
    input_series:
      - {series: 'base14_agent_approval_outstanding_age_seconds{base14_approval_use="unused"}', values: 0+60x10}
      - {series: base14_agent_sweep_age_seconds, values: 0+60x10}
      - {series: 'http_server_request_duration_seconds_count{job="agent-rebooking", http_response_status_code="503"}', values: 0+9x10}
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="AllowedCallStuck", severity="page"}', value: 1}
          - {labels: '{alertname="SweeperStopped", severity="page"}', value: 1}
          - {labels: '{alertname="ServerErrors", severity="page"}', value: 1}

  - name: Silence pages
    interval: 1m
    input_series:
      - {series: base14_agent_sweep_age_seconds, values: 9x5 stale}
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="NothingReported", severity="page"}', value: 1}
