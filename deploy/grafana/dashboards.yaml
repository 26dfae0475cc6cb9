apiVersion: 1
providers:
  - name: agent-rebooking
    options:
      path: /dashboards
