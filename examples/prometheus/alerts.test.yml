# Run with: promtool test rules alerts.test.yml
rule_files: [alerts.yml]
tests:
  - name: A healthy fleet with steady spending raises nothing
    interval: 1m
    input_series:
      - { series: 'up{job="muster", instance="a"}', values: 1x1500 }
      - { series: 'muster_fleet_runs{agent="main", state="awaiting_slot"}', values: 0x1490 3x10 }
      - { series: 'muster_step_seconds_count{agent="main", kind="model", outcome="ok"}', values: 0+9x1500 }
      - { series: 'muster_step_seconds_count{agent="main", kind="model", outcome="error"}', values: 0+1x1500 }
      - { series: 'muster_fleet_cost_usd_total{agent="main", model="m"}', values: 0+1x1500 }
    promql_expr_test:
      - { expr: 'ALERTS{alertstate="firing"}', eval_time: 25h, exp_samples: [] }

  - name: With no gateway, only the critical alert fires
    interval: 1m
    input_series:
      - { series: 'up{job="muster", instance="a"}', values: 1x10 0x10 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 10m, exp_samples: [] }
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{alertname="MusterDown"}', value: 1 }]

  - name: Each trouble fires once, although two gateways report it
    interval: 1m
    input_series:
      - { series: 'up{job="muster", instance="a"}', values: 1x1500 }
      - { series: 'up{job="muster", instance="c"}', values: 0x1500 }
      - { series: 'muster_fleet_runs{instance="a", agent="main", state="awaiting_slot"}', values: 3x1500 }
      - { series: 'muster_fleet_runs{instance="b", agent="main", state="awaiting_slot"}', values: 3x1500 }
      - { series: 'muster_step_seconds_count{agent="main", kind="model", outcome="ok"}', values: 0+1x1500 }
      - { series: 'muster_step_seconds_count{agent="main", kind="model", outcome="error"}', values: 0+1x1500 }
      - { series: 'muster_fleet_failed_deliveries{kind="message"}', values: 1x1500 }
      - { series: 'muster_fleet_waiting{kind="approval"}', values: 1x1500 }
      - { series: 'muster_fleet_cost_usd_total{agent="main", model="m"}', values: 0x1440 0+1x59 }
      - { series: 'muster_database_connections{instance="a", state="awaited"}', values: 4x1500 }
      - { series: 'nodejs_eventloop_lag_p99_seconds{job="muster", instance="a"}', values: 1x1500 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25h
        exp_samples:
          - { labels: '{alertname="MusterGatewayDown"}', value: 1 }
          - { labels: '{alertname="MusterRunsWaitForSlots"}', value: 1 }
          - { labels: '{alertname="MusterModelCallsFail"}', value: 1 }
          - { labels: '{alertname="MusterDeliveriesFailed"}', value: 1 }
          - { labels: '{alertname="MusterWaitsForPeople"}', value: 1 }
          - { labels: '{alertname="MusterSpendingJumped"}', value: 1 }
          - { labels: '{alertname="MusterDatabaseIsSlow"}', value: 1 }
          - { labels: '{alertname="MusterEventLoopIsSlow"}', value: 1 }
