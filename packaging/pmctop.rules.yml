# Recording rules for `pmctop serve`. Each count is divided by its own running time, never by wall time, so the
# figures hold over any window and under multiplexing.
groups:
  - name: pmctop
    rules:
      - record: cpu:pmctop_events:per_second
        expr: rate(pmctop_events_total[1m]) / (rate(pmctop_event_running_seconds_total[1m]) > 0)

      # The first of these that the CPU has.
      - record: cpu:pmctop_reference_cycles:per_second
        expr: >
          sum without (event) (cpu:pmctop_events:per_second{event="ref_cycles"})
          or sum without (event) (cpu:pmctop_events:per_second{event="mperf"})
          or sum without (event) (cpu:pmctop_events:per_second{event="p0_cycles"})

      - record: cpu:pmctop_ipc:ratio
        expr: >
          cpu:pmctop_events:per_second{event="instructions"}
          / ignoring (event) (cpu:pmctop_events:per_second{event="cycles"} > 0)

      - record: instance:pmctop_ipc:ratio
        expr: >
          sum without (event, cpu, core, package, kind) (cpu:pmctop_events:per_second{event="instructions"})
          / (sum without (event, cpu, core, package, kind) (cpu:pmctop_events:per_second{event="cycles"}) > 0)

      - record: cpu:pmctop_clock:ghz
        expr: >
          cpu:pmctop_events:per_second{event="cycles"}
          * ignoring (event) cpu:pmctop_events:per_second{event="tsc"}
          / ignoring (event) (cpu:pmctop_reference_cycles:per_second > 1e5) / 1e9

      # Without reference cycles, as on a hands-off CPU, the kernel's accounting.
      - record: cpu:pmctop_busy:percent
        expr: >
          100 * cpu:pmctop_reference_cycles:per_second / ignoring (event) cpu:pmctop_events:per_second{event="tsc"}
          or 100 * sum without (mode) (rate(pmctop_cpu_seconds_total{mode=~"user|system|interrupt"}[1m]))
          / (sum without (mode) (rate(pmctop_cpu_seconds_total[1m])) > 0)
