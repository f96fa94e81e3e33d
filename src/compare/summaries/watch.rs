//! The figures of a watch.

use super::{line::SummaryLine, summary::Summary};
use crate::{
    metrics::{Figure, Mark},
    watch::report::{CpuReport, Length, Report, Verdict},
};

fn microseconds(length: Length) -> f64 {
    length.0 as f64 / 1e3
}

fn line(
    report: &Report,
    key: &str,
    worse: fn(f64, f64) -> f64,
    of: impl Fn(&CpuReport) -> Option<f64>,
) -> Option<SummaryLine> {
    let mut value = Figure::exact(report.cpus.iter().filter_map(of).reduce(worse)?);
    let missed_some =
        |cpu: &CpuReport| cpu.lost_records > 0 || cpu.lost_tracepoint_records > 0 || cpu.verdict == Verdict::Unknown;
    if report.cpus.iter().any(missed_some) {
        value = value.with_mark(Mark::Partial);
    }
    Some(SummaryLine::plain(key, value))
}

/// The figures that `diff` compares, each the worst of its CPUs. Watches differ in length, so counts are given
/// as rates.
pub fn summary_of_watch(report: &Report) -> Summary {
    let rate = |count: u64| (report.duration_s > 0.0).then(|| count as f64 / report.duration_s);
    let longest_period = |cpu: &CpuReport| cpu.threads.iter().map(|thread| thread.period.max_us).max();
    let most_missed = |cpu: &CpuReport| cpu.threads.iter().filter_map(|thread| thread.missed_cycles).max();
    let lines = [
        line(report, "latency_max_us", f64::max, |cpu| Some(microseconds(cpu.latencies()?.max_us))),
        line(report, "latency_p99_us", f64::max, |cpu| Some(microseconds(cpu.latencies()?.p99_us))),
        line(report, "run_max_us", f64::max, |cpu| cpu.max_run_us.map(microseconds)),
        line(report, "period_max_us", f64::max, |cpu| longest_period(cpu).map(microseconds)),
        line(report, "missed_cycles_per_s", f64::max, |cpu| rate(most_missed(cpu)?)),
        line(report, "migrations_per_s", f64::max, |_| rate(report.migrations?)),
        line(report, "preemption_max_us", f64::max, |cpu| Some(microseconds(cpu.preemptions.max_us))),
        line(report, "preemptions_per_s", f64::max, |cpu| rate(cpu.preemptions.count)),
        line(report, "intrusions_per_s", f64::max, |cpu| rate(cpu.intrusions())),
        line(report, "throttles_per_s", f64::max, |cpu| rate(cpu.throttles)),
        line(report, "interrupts_per_s", f64::max, |cpu| cpu.irq_per_s),
        line(report, "interrupt_max_us", f64::max, |cpu| Some(microseconds(cpu.interrupt_time.as_ref()?.max_us))),
        line(report, "noise_max_us", f64::max, |cpu| Some(microseconds(cpu.noise()?.max_us))),
        line(report, "available_pct", f64::min, |cpu| cpu.available_pct),
    ];
    let mut lines: Vec<SummaryLine> = lines.into_iter().flatten().collect();
    for chain in &report.chains {
        let Some(time) = &chain.time else { continue };
        for (figure, length) in [("max", time.max_us), ("p99", time.p99_us)] {
            let key = format!("chain_{}_{figure}_us", chain.threads.join("_"));
            lines.extend(line(report, &key, f64::max, |_| Some(microseconds(length))));
        }
    }
    Summary {
        processor: report.host.as_ref().map_or("an unknown processor".into(), |host| host.processor.clone()),
        seconds: report.duration_s,
        lines,
        host: report.host.clone(),
        ..Summary::default()
    }
}
