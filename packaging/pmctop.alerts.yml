# Alerts for `pmctop serve`. A finding describes one interval and may come and go, so each rule asks that it was seen in
# every two minutes of a longer time. The scrape interval must therefore be a minute or less. A finding that is only a
# notice describes a healthy machine, and raises no alert.
groups:
  - name: pmctop-alerts
    rules:
      # The kernel's count of episodes is left out, since it also rises on a processor that is built to boost up to its limit.
      - alert: PmctopThermalThrottling
        expr: >
          group by (job, instance) (max_over_time((
            pmctop_finding{id="thermal_throttle"} unless on (job, instance, id) pmctop_finding_severity{severity="notice"}
          )[2m:5s]))
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} throttles for heat"
          description: "Check its fans, heatsinks and airflow. 'pmctop -m thermal' there shows the cores."

      - alert: PmctopSlowCore
        expr: >
          max_over_time((
            pmctop_finding{id="slow_core"} unless on (job, instance, id) pmctop_finding_severity{severity="notice"}
          )[2m:5s])
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "cpu{{ $labels.cpu }} of {{ $labels.instance }} runs slower than the cores like it"
          description: "No sensor says why. 'pmctop check --soak 2m' there tests it under a known load."

      - alert: PmctopClockLimited
        expr: >
          max by (job, instance, id) (max_over_time((
            pmctop_finding{id=~"power_limit|frequency_cap"}
            unless on (job, instance, id) pmctop_finding_severity{severity="notice"}
          )[2m:5s]))
        for: 15m
        labels:
          severity: info
        annotations:
          summary: "A {{ $labels.id }} holds the clock of {{ $labels.instance }} down"
          description: "'pmctop -m thermal' there shows the limit."

      - alert: PmctopCpuDisturbed
        expr: >
          increase(pmctop_watch_intrusions_total[2m]) + increase(pmctop_watch_throttles_total[2m]) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The workload on cpu{{ $labels.cpu }} of {{ $labels.instance }} keeps losing its CPU"
          description: "pmctop_watch_intruder_seconds_total names the tasks. 'serve --allow NAME' accepts one."

      # Without this, a watch that sees nothing would pass for a quiet CPU.
      - alert: PmctopWatchIncomplete
        expr: min_over_time(pmctop_watch_complete[2m]) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The watch of cpu{{ $labels.cpu }} of {{ $labels.instance }} misses events"
          description: "It loses records, the CPU was offline, or tasks are hidden from it. 'pmctop watch' there says which."

      - alert: PmctopCountsNothing
        expr: >
          max by (job, instance, source) (pmctop_machine_info)
          unless on (job, instance) rate(pmctop_events_total{event="cycles"}[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "pmctop on {{ $labels.instance }} answers, and counts no cycles"
          description: "Its source is {{ $labels.source }}: procfs lacks privilege, software a PMU, and hardware free counters."
