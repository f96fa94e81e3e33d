# For `promtool test rules`. Each test has a machine that must alert, and others that must not.
rule_files: [../../packaging/pmctop.alerts.yml]
evaluation_interval: 1m

tests:
  - name: throttling that lasts, and is more than boosting up to the limit
    interval: 1m
    input_series:
      - {series: 'pmctop_finding{instance="hot",id="thermal_throttle",cpu="6"}', values: 1x20}
      - {series: 'pmctop_finding{instance="hot",id="thermal_throttle",cpu="7"}', values: 1x20}
      - {series: 'pmctop_finding_severity{instance="hot",id="thermal_throttle",severity="critical"}', values: 1x20}
      - {series: 'pmctop_finding{instance="boosting",id="thermal_throttle",cpu="3"}', values: 1x20}
      - {series: 'pmctop_finding_severity{instance="boosting",id="thermal_throttle",severity="notice"}', values: 1x20}
      - {series: 'pmctop_channel_total{instance="boosting",channel="core_throttles",core="3"}', values: 0+2x20}
      - {series: 'pmctop_finding{instance="once",id="thermal_throttle",cpu="6"}', values: _x7 1 stale}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="PmctopThermalThrottling",instance="hot"}', value: 1}

  - name: a slow core, also one that is idle now and then, and a limited clock
    interval: 1m
    input_series:
      - {series: 'pmctop_finding{instance="sick",id="slow_core",cpu="6"}', values: 1x8 stale 1x10}
      - {series: 'pmctop_finding{instance="briefly",id="slow_core",cpu="6"}', values: _x13 1x3 stale}
      - {series: 'pmctop_finding{instance="capped",id="frequency_cap",cpu="2"}', values: 1x20}
      - {series: 'pmctop_finding{instance="vectors",id="slow_core",cpu="2"}', values: 1x20}
      - {series: 'pmctop_finding{instance="vectors",id="power_limit",cpu="3"}', values: 1x20}
      - {series: 'pmctop_finding_severity{instance="vectors",id="slow_core",severity="notice"}', values: 1x20}
      - {series: 'pmctop_finding_severity{instance="vectors",id="power_limit",severity="notice"}', values: 1x20}
      - {series: 'pmctop_finding{instance="shared",id="sibling_busy",cpu="2"}', values: 1x20}
    alert_rule_test:
      - alertname: PmctopSlowCore
        eval_time: 17m
        exp_alerts:
          - exp_labels: {instance: sick, id: slow_core, cpu: "6", severity: warning}
            exp_annotations:
              summary: cpu6 of sick runs slower than the cores like it
              description: No sensor says why. 'pmctop check --soak 2m' there tests it under a known load.
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="PmctopClockLimited",alertstate="firing"})
        eval_time: 17m
        exp_samples: [{labels: '{instance="capped"}', value: 1}]

  - name: a watched CPU that is disturbed, throttled or not seen
    interval: 1m
    input_series:
      - {series: 'pmctop_watch_intrusions_total{instance="rt",cpu="1"}', values: 0+60x20}
      - {series: 'pmctop_watch_throttles_total{instance="rt",cpu="1"}', values: 0x20}
      - {series: 'pmctop_watch_intrusions_total{instance="rt",cpu="2"}', values: 0x20}
      - {series: 'pmctop_watch_throttles_total{instance="rt",cpu="2"}', values: 0+1x20}
      - {series: 'pmctop_watch_intrusions_total{instance="rt",cpu="3"}', values: 0x10 4x10}
      - {series: 'pmctop_watch_throttles_total{instance="rt",cpu="3"}', values: 0x20}
      - {series: 'pmctop_watch_complete{instance="rt",cpu="3"}', values: 1x10 0 1x10}
      - {series: 'pmctop_watch_complete{instance="rt",cpu="4"}', values: 0x20}
    promql_expr_test:
      - expr: count by (alertname, cpu) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="PmctopCpuDisturbed",cpu="1"}', value: 1}
          - {labels: '{alertname="PmctopCpuDisturbed",cpu="2"}', value: 1}
          - {labels: '{alertname="PmctopWatchIncomplete",cpu="4"}', value: 1}

  - name: an exporter with no counters, or with counters that stand still
    interval: 1m
    input_series:
      - {series: 'pmctop_machine_info{instance="fine",source="hardware"}', values: 1x30}
      - {series: 'pmctop_events_total{instance="fine",event="cycles",cpu="0"}', values: 0+1000000x30}
      - {series: 'pmctop_events_total{instance="fine",event="cycles",cpu="1"}', values: 5x30}
      - {series: 'pmctop_machine_info{instance="denied",source="procfs"}', values: 1x30}
      - {series: 'pmctop_machine_info{instance="stuck",source="hardware"}', values: 1x30}
      - {series: 'pmctop_events_total{instance="stuck",event="cycles",cpu="0"}', values: 0+1000000x3 3000000x27}
      - {series: 'pmctop_events_total{instance="stuck",event="tsc",cpu="0"}', values: 0+1000000x30}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="PmctopCountsNothing",instance="denied"}', value: 1}
          - {labels: '{alertname="PmctopCountsNothing",instance="stuck"}', value: 1}
