# For `promtool test rules`. Each alert has to fire for the instance "bad", and for no other.
rule_files:
  - ../../packaging/alerts.yml

tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="ferry",instance="bad"}', values: 0+0x20 }
      - { series: 'up{job="ferry",instance="good"}', values: 1+0x20 }
    promql_expr_test:
      - expr: sum by (instance) (ALERTS{alertname="FerryDown", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{instance="bad"}', value: 1 }]

  - interval: 1m
    input_series:
      - { series: 'ferry_view_members{instance="bad"}', values: 0+0x20 }
      - { series: 'ferry_view_members{instance="good"}', values: 3+0x20 }
    promql_expr_test:
      - expr: sum by (instance) (ALERTS{alertname="FerryNotServing", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{instance="bad"}', value: 1 }]

  - interval: 1m
    input_series:
      - { series: 'ferry_ok{instance="bad"}', values: 0+0x20 }
      - { series: 'ferry_ok{instance="good"}', values: 1+0x17 0 0 0 }
      - { series: 'ferry_view_members{instance="bad"}', values: 3+0x20 }
      - { series: 'ferry_view_members{instance="good"}', values: 3+0x20 }
    promql_expr_test:
      - expr: sum by (instance) (ALERTS{alertname="FerryNodeNotOk", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{instance="bad"}', value: 1 }]

  - interval: 1m
    input_series:
      - { series: 'ferry_views_total{instance="bad"}', values: 0+1x20 }
      - { series: 'ferry_views_total{instance="good"}', values: 1+0x15 3+0x5 }
    promql_expr_test:
      - expr: sum by (instance) (ALERTS{alertname="FerryViewsFlap", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{instance="bad"}', value: 1 }]

  - interval: 1m
    input_series:
      - { series: 'ferry_lease_lowest_margin_seconds{instance="bad"}', values: 0.2+0x20 }
      - { series: 'ferry_lease_lowest_margin_seconds{instance="good"}', values: 1.7+0x20 }
      - { series: 'ferry_lease_length_seconds{instance="bad"}', values: 2+0x20 }
      - { series: 'ferry_lease_length_seconds{instance="good"}', values: 2+0x20 }
      - { series: 'ferry_serving{instance="bad"}', values: 1+0x20 }
      - { series: 'ferry_serving{instance="good"}', values: 1+0x20 }
    promql_expr_test:
      - expr: sum by (instance) (ALERTS{alertname="FerryLeaseLow", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{instance="bad"}', value: 1 }]

  - interval: 1m
    input_series:
      - { series: 'ferry_link_state{instance="bad",state="down"}', values: 1+0x20 }
      - { series: 'ferry_link_state{instance="good",state="down"}', values: 0+0x20 }
      - { series: 'ferry_link_state{instance="bad",state="active"}', values: 0+0x20 }
      - { series: 'ferry_link_state{instance="good",state="active"}', values: 1+0x20 }
    promql_expr_test:
      - expr: sum by (instance) (ALERTS{alertname="FerryPathDown", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{instance="bad"}', value: 1 }]

  - interval: 1m
    input_series:
      - { series: 'ferry_peer_queue_bytes{instance="bad"}', values: 3000000+0x20 }
      - { series: 'ferry_peer_queue_bytes{instance="good"}', values: 1000+0x20 }
    promql_expr_test:
      - expr: sum by (instance) (ALERTS{alertname="FerryPeerQueueFull", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{instance="bad"}', value: 1 }]

  - interval: 1m
    input_series:
      - { series: 'ferry_clients{instance="bad"}', values: 95+0x20 }
      - { series: 'ferry_clients{instance="good"}', values: 50+0x20 }
      - { series: 'ferry_clients_limit{instance="bad"}', values: 100+0x20 }
      - { series: 'ferry_clients_limit{instance="good"}', values: 100+0x20 }
    promql_expr_test:
      - expr: sum by (instance) (ALERTS{alertname="FerryClientsNearLimit", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{instance="bad"}', value: 1 }]

  - interval: 1m
    input_series:
      - { series: 'ferry_call_seconds_bucket{instance="bad",le="0.5"}', values: 0+90x20 }
      - { series: 'ferry_call_seconds_bucket{instance="good",le="0.5"}', values: 0+100x20 }
      - { series: 'ferry_call_seconds_bucket{instance="bad",le="5"}', values: 0+100x20 }
      - { series: 'ferry_call_seconds_bucket{instance="good",le="5"}', values: 0+100x20 }
      - { series: 'ferry_call_seconds_bucket{instance="bad",le="+Inf"}', values: 0+100x20 }
      - { series: 'ferry_call_seconds_bucket{instance="good",le="+Inf"}', values: 0+100x20 }
    promql_expr_test:
      - expr: sum by (instance) (ALERTS{alertname="FerrySlowCalls", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{instance="bad"}', value: 1 }]

  - interval: 1m
    input_series:
      - { series: 'ferry_database_healthy{instance="bad"}', values: 0+0x20 }
      - { series: 'ferry_database_healthy{instance="good"}', values: 1+0x20 }
    promql_expr_test:
      - expr: sum by (instance) (ALERTS{alertname="FerryDatabaseUnhealthy", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{instance="bad"}', value: 1 }]

  - interval: 1m
    input_series:
      - { series: 'ferry_public_addresses{instance="bad",hosted="nowhere"}', values: 1+0x20 }
      - { series: 'ferry_public_addresses{instance="good",hosted="nowhere"}', values: 0+0x20 }
      - { series: 'ferry_public_addresses{instance="bad",hosted="here"}', values: 2+0x20 }
      - { series: 'ferry_public_addresses{instance="good",hosted="here"}', values: 2+0x20 }
    promql_expr_test:
      - expr: sum by (instance) (ALERTS{alertname="FerryAddressesUnhosted", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{instance="bad"}', value: 1 }]

  - interval: 1m
    input_series:
      - { series: 'ferry_script_duration_seconds{instance="bad",event="monitor",script="50.smbd"}', values: 20+0x20 }
      - { series: 'ferry_script_duration_seconds{instance="good",event="monitor",script="50.smbd"}', values: 1+0x20 }
      - { series: 'ferry_event_timeout_seconds{instance="bad"}', values: 30+0x20 }
      - { series: 'ferry_event_timeout_seconds{instance="good"}', values: 30+0x20 }
    promql_expr_test:
      - expr: sum by (instance) (ALERTS{alertname="FerryScriptSlow", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{instance="bad"}', value: 1 }]
