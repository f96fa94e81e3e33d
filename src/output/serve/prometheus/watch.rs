//! The series of `serve --watch`.

use super::text::{escaped, family};
use crate::{
    base::units::seconds,
    machine::CpuId,
    watch::{CpuTally, Histogram},
};
use std::fmt::{self, Write};

/// A family that has one series for each watched CPU.
struct CpuFamily {
    name: &'static str,
    kind: &'static str,
    help: &'static str,
    value: fn(&CpuTally) -> u64,
}

const CPU_FAMILIES: [CpuFamily; 3] = [
    CpuFamily {
        name: "pmctop_watch_intrusions_total",
        kind: "counter",
        help: "Runs of tasks other than the workload.",
        value: |cpu| cpu.counts.intrusions,
    },
    CpuFamily {
        name: "pmctop_watch_throttles_total",
        kind: "counter",
        help: "Times that a quota or the scheduler's limits stopped the workload.",
        value: |cpu| cpu.counts.throttles,
    },
    CpuFamily {
        name: "pmctop_watch_complete",
        kind: "gauge",
        help: "1 if the watch saw all of the last interval.",
        value: |cpu| cpu.is_complete.into(),
    },
];

fn write_histograms<'a>(
    out: &mut String,
    name: &str,
    help: &str,
    histograms: impl Iterator<Item = (CpuId, &'a Histogram)>,
) -> fmt::Result {
    family(out, name, "histogram", help)?;
    for (cpu, histogram) in histograms {
        let bounds = Histogram::edges().map(|edge| seconds(edge).to_string()).into_iter().chain(["+Inf".into()]);
        let mut count = 0;
        for (bound, in_bucket) in bounds.zip(histogram.counts) {
            count += in_bucket;
            writeln!(out, "{name}_bucket{{cpu=\"{cpu}\",le=\"{bound}\"}} {count}")?;
        }
        writeln!(out, "{name}_sum{{cpu=\"{cpu}\"}} {}", seconds(histogram.total))?;
        writeln!(out, "{name}_count{{cpu=\"{cpu}\"}} {count}")?;
    }
    Ok(())
}

fn write_names(out: &mut String, cpus: &[CpuTally]) -> fmt::Result {
    family(out, "pmctop_watch_workload_info", "gauge", "The process that is taken as the workload.")?;
    for CpuTally { cpu, workload, .. } in cpus {
        if let Some(name) = workload {
            writeln!(out, "pmctop_watch_workload_info{{cpu=\"{cpu}\",task=\"{}\"}} 1", escaped(name))?;
        }
    }
    let name = "pmctop_watch_intruder_seconds_total";
    family(out, name, "counter", "Time for which tasks of one name had the workload's CPU.")?;
    for CpuTally { cpu, counts, .. } in cpus {
        for (task, &time) in &counts.intruders {
            writeln!(out, "{name}{{cpu=\"{cpu}\",task=\"{}\"}} {}", escaped(task), seconds(time))?;
        }
    }
    Ok(())
}

pub fn write(out: &mut String, cpus: &[CpuTally]) -> fmt::Result {
    if cpus.is_empty() {
        return Ok(());
    }
    for CpuFamily { name, kind, help, value } in CPU_FAMILIES {
        family(out, name, kind, help)?;
        for own in cpus {
            writeln!(out, "{name}{{cpu=\"{}\"}} {}", own.cpu, value(own))?;
        }
    }
    write_names(out, cpus)?;
    let preemptions = cpus.iter().map(|own| (own.cpu, &own.counts.preemptions));
    write_histograms(out, "pmctop_watch_preemption_seconds", "The workload's preemptions, by length.", preemptions)?;
    let latencies = cpus.iter().filter(|own| own.has_latency).map(|own| (own.cpu, &own.counts.latency));
    write_histograms(out, "pmctop_watch_latency_seconds", "The workload's wake-ups, by how late it ran.", latencies)
}
