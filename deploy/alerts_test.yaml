# promtool test rules deploy/alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: one replica of two is enough, and brief trouble is no alert
    interval: 1m
    input_series:
      - {series: 'up{job="gatepost", instance="a"}', values: 1x30}
      - {series: 'up{job="gatepost", instance="b"}', values: 0x30}
      - {series: 'gatepost_redis_up{instance="a"}', values: 1 0 1x28}
      - {series: 'gatepost_store_fault{cause="database_away"}', values: 0 1 0x28}
      - {series: gatepost_redis_memory_used_bytes, values: 900x30}
      - {series: gatepost_redis_memory_limit_bytes, values: 0x30}
      - {series: gatepost_database_size_bytes, values: 900x30}
      - {series: gatepost_database_room_bytes, values: 300x30}
      - {series: 'gatepost_job_overdue_seconds{kind="post"}', values: 0 90 0x28}
      - {series: 'gatepost_job_failures_total{kind="fold"}', values: 0 3x29}
      - {series: 'gatepost_delivery_failures_total{to="slack"}', values: 0 3x29}
      - {series: 'gatepost_http_responses_total{code="503"}', values: 0 3x29}
      - {series: 'gatepost_http_responses_total{code="409"}', values: 0+5x30}
      - {series: 'gatepost_requests_unknown{agent="billing"}', values: 1x10 0x19}
      - {series: 'gatepost_oldest_pending_age_seconds{agent="billing"}', values: 3600+60x30}
      - {series: 'gatepost_requests_pending{agent="billing", instance="a"}', values: 60x30}
      - {series: 'gatepost_requests_pending{agent="billing", instance="b"}', values: 60x30}
      - {series: gatepost_refusals_total, values: 0 2x29}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[31m])', eval_time: 30m, exp_samples: []}

  - name: no replica is left to scrape
    interval: 1m
    input_series:
      - {series: 'up{job="gatepost", instance="a"}', values: 1 stale}
    alert_rule_test:
      - alertname: GatepostDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No replica of Gatepost answers, so no gated call can run."}

  - name: lasting trouble fires each alert once, however many replicas report it
    interval: 1m
    input_series:
      - {series: 'up{job="gatepost", instance="a"}', values: 1x30}
      - {series: 'gatepost_redis_up{instance="c"}', values: 0x30}
      - {series: 'gatepost_store_fault{cause="redis_full", instance="a"}', values: 1x30}
      - {series: 'gatepost_store_fault{cause="redis_full", instance="b"}', values: 1x30}
      - {series: gatepost_redis_memory_used_bytes, values: 900x30}
      - {series: gatepost_redis_memory_limit_bytes, values: 1000x30}
      - {series: gatepost_database_size_bytes, values: 900x30}
      - {series: gatepost_database_room_bytes, values: 100x30}
      - {series: 'gatepost_job_overdue_seconds{kind="timer", instance="a"}', values: 120x30}
      - {series: 'gatepost_job_overdue_seconds{kind="timer", instance="b"}', values: 120x30}
      - {series: 'gatepost_job_failures_total{kind="fold"}', values: 0+1x30}
      - {series: 'gatepost_job_failures_total{kind="post"}', values: 0+1x30}
      - {series: 'gatepost_delivery_failures_total{to="slack"}', values: 0+1x30}
      - {series: 'gatepost_http_responses_total{code="503"}', values: 0+1x30}
      - {series: 'gatepost_requests_unknown{agent="billing", instance="a"}', values: 2x30}
      - {series: 'gatepost_requests_unknown{agent="billing", instance="b"}', values: 2x30}
      - {series: 'gatepost_oldest_pending_age_seconds{agent="billing"}', values: 90000x30}
      - {series: 'gatepost_requests_pending{agent="billing"}', values: 500x30}
      - {series: gatepost_refusals_total, values: 0+1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="GatepostRedisDown"}', value: 1}
          - {labels: '{alertname="GatepostRefusingWork"}', value: 1}
          - {labels: '{alertname="GatepostRedisNearlyFull"}', value: 1}
          - {labels: '{alertname="GatepostDiskNearlyFull"}', value: 1}
          - {labels: '{alertname="GatepostJobsLate"}', value: 1}
          - {labels: '{alertname="GatepostJobsFailing"}', value: 1}
          - {labels: '{alertname="GatepostDeliveryFailing"}', value: 1}
          - {labels: '{alertname="GatepostServerErrors"}', value: 1}
          - {labels: '{alertname="GatepostUnknownOutcome"}', value: 1}
          - {labels: '{alertname="GatepostRequestWaitingLong"}', value: 1}
          - {labels: '{alertname="GatepostBacklog"}', value: 1}
          - {labels: '{alertname="GatepostManyRefusals"}', value: 1}
    alert_rule_test:
      - alertname: GatepostUnknownOutcome
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, agent: billing}
            exp_annotations: {summary: "Nobody knows whether 2 of billing's calls ran. Settle them in Slack."}
      - alertname: GatepostJobsLate
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, kind: timer}
            exp_annotations: {summary: "A timer job has been due for 2m 0s. Add a replica, or see what holds its workers."}
