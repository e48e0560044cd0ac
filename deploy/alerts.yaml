# Alert rules for Prometheus. They expect the scrape job to be named gatepost.
# Every replica reports the same gauges, so those are combined with max, not sum.
groups:
  - name: gatepost
    rules:
      - alert: GatepostDown
        expr: absent(up{job="gatepost"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of Gatepost answers, so no gated call can run.

      - alert: GatepostRedisDown
        expr: gatepost_redis_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach Redis. Run gatepost doctor."

      - alert: GatepostRefusingWork
        expr: max by (cause) (max_over_time(gatepost_store_fault[1m])) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Gatepost refuses new work ({{ $labels.cause }}). Run gatepost doctor."

      - alert: GatepostRedisNearlyFull
        expr: max(gatepost_redis_memory_used_bytes / (gatepost_redis_memory_limit_bytes > 0)) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Redis is {{ humanizePercentage $value }} full. Raise maxmemory, or shorten retention."

      - alert: GatepostDiskNearlyFull
        expr: min(gatepost_database_room_bytes / gatepost_database_size_bytes) < 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The database can grow by only {{ humanizePercentage $value }}. Add room, or shorten retention."

      - alert: GatepostJobsLate
        expr: max by (kind) (gatepost_job_overdue_seconds) > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A {{ $labels.kind }} job has been due for {{ humanizeDuration $value }}. Add a replica, or see what holds its workers."

      - alert: GatepostJobsFailing
        expr: sum by (kind) (increase(gatepost_job_failures_total{kind!~"post|update|notify|nudge|digest|summary|reply|status|webhook"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} jobs keep failing. The log has the cause."

      - alert: GatepostDeliveryFailing
        expr: sum by (to) (increase(gatepost_delivery_failures_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Deliveries to {{ $labels.to }} keep failing. The log has the cause and the fix."

      - alert: GatepostServerErrors
        expr: sum(increase(gatepost_http_responses_total{code=~"5.."}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Callers keep getting server errors. The log has the cause.

      - alert: GatepostUnknownOutcome
        expr: max by (agent) (gatepost_requests_unknown) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Nobody knows whether {{ $value }} of {{ $labels.agent }}'s calls ran. Settle them in Slack."

      - alert: GatepostRequestWaitingLong
        expr: max by (agent) (gatepost_oldest_pending_age_seconds) > 24 * 3600
        labels: {severity: warning}
        annotations:
          summary: "A request of {{ $labels.agent }} has waited for {{ humanizeDuration $value }}."

      - alert: GatepostBacklog
        expr: max by (agent) (gatepost_requests_pending) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.agent }} has {{ $value }} pending requests. If it is looping, use /gatepost freeze."

      - alert: GatepostManyRefusals
        expr: sum(increase(gatepost_refusals_total[15m])) > 10
        labels: {severity: warning}
        annotations:
          summary: Many clicks are being turned away. The log's "refused" lines say whose.
