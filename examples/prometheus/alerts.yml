# Alerts for a Prometheus job named "muster" that scrapes each gateway's /metrics. Add this file to rule_files.
# Every gateway reports the same muster_fleet_* figures, so those are combined with max.
groups:
  - name: muster
    rules:
      - alert: MusterDown
        expr: absent(up{job="muster"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No gateway answers. Their database may be away. Run muster doctor.

      - alert: MusterGatewayDown
        expr: up{job="muster"} == 0 and on () max(up{job="muster"}) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The gateway {{ $labels.instance }} does not answer. The others have its work.

      - alert: MusterRunsWaitForSlots
        expr: max by (agent) (muster_fleet_runs{state="awaiting_slot"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Runs of {{ $labels.agent }} wait for a slot. Raise limits.concurrentRuns or its maxConcurrent, or add a gateway.

      - alert: MusterModelCallsFail
        expr: >
          sum by (agent) (rate(muster_step_seconds_count{kind="model", outcome="error"}[10m]))
          / sum by (agent) (rate(muster_step_seconds_count{kind="model"}[10m])) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over a quarter of the model calls of {{ $labels.agent }} fail. Run muster doctor --probe.

      - alert: MusterDeliveriesFailed
        expr: max by (kind) (muster_fleet_failed_deliveries) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A {{ $labels.kind }} could not be delivered. Send it again or dismiss it, on the dashboard.

      - alert: MusterWaitsForPeople
        expr: max by (kind) (muster_fleet_waiting) > 0
        for: 1h
        labels: { severity: info }
        annotations:
          summary: For an hour, there has always been some {{ $labels.kind }} that waits for a person.

      - alert: MusterSpendingJumped
        expr: >
          sum(max by (agent, model) (increase(muster_fleet_cost_usd_total[1h]))) > 10
          and sum(max by (agent, model) (increase(muster_fleet_cost_usd_total[1h])))
          > 5 * sum(max by (agent, model) (increase(muster_fleet_cost_usd_total[1d]))) / 24
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The last hour cost over $10, and five times the day's average. Run muster usage summary --since 1h.

      - alert: MusterDatabaseIsSlow
        expr: muster_database_connections{state="awaited"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Queries of {{ $labels.instance }} wait for a connection. Check the load on Postgres.

      - alert: MusterEventLoopIsSlow
        expr: nodejs_eventloop_lag_p99_seconds{job="muster"} > 0.5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The gateway {{ $labels.instance }} is short of CPU. Give it more, or add a gateway.
