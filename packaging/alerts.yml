# Alert rules for Prometheus. They expect the nodes to be scraped by a job called ferry.
groups:
  - name: ferry
    rules:
      - alert: FerryDown
        expr: up{job="ferry"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "ctdbd on {{ $labels.instance }} does not answer"

      - alert: FerryNotServing
        expr: ferry_view_members == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is outside the cluster; see ctdb status"

      - alert: FerryNodeNotOk
        expr: ferry_ok == 0 and ferry_view_members > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is not OK; see ctdb status"

      - alert: FerryViewsFlap
        expr: increase(ferry_views_total[10m]) > 6
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps changing views; see ctdb history"

      - alert: FerryLeaseLow
        expr: ferry_lease_lowest_margin_seconds < ferry_lease_length_seconds / 4 and ferry_serving == 1
        labels: { severity: warning }
        annotations:
          summary: "The lease of {{ $labels.instance }} has nearly or wholly run out"

      - alert: FerryPathDown
        expr: ferry_link_state{state=~"down|silent"} == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has lost a {{ $labels.kind }} path to node {{ $labels.peer }}"

      - alert: FerryPeerQueueFull
        expr: ferry_peer_queue_bytes > 2 * 1024 * 1024
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} sends more than node {{ $labels.peer }} takes"

      - alert: FerryClientsNearLimit
        expr: ferry_clients > 0.9 * ferry_clients_limit
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is close to its limit of clients"

      - alert: FerrySlowCalls
        expr: histogram_quantile(0.99, rate(ferry_call_seconds_bucket[5m])) > 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Records are slow to reach {{ $labels.instance }}; see ctdb locks"

      - alert: FerryDatabaseUnhealthy
        expr: ferry_database_healthy == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.database }} is unhealthy; see ctdb getdbstatus"

      - alert: FerryAddressesUnhosted
        expr: ferry_public_addresses{hosted="nowhere"} > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "No node hosts some public addresses of {{ $labels.instance }}"

      - alert: FerryScriptSlow
        expr: ferry_script_duration_seconds{event="monitor"} > on (instance) group_left () (ferry_event_timeout_seconds > 0) / 2
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.script }} on {{ $labels.instance }} is close to timing out"
