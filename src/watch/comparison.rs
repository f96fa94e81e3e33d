//! The figures of a watch that `diff` compares. Each is the worst of its CPUs.

use super::report::{CpuReport, Gaps, Length, Report, Verdict};
use crate::metrics::{
    Figure, Mark,
    compare::{Summary, SummaryLine},
};

fn microseconds(length: Length) -> f64 {
    length.0 as f64 / 1e3
}

fn latency(cpu: &CpuReport) -> Option<&Gaps> {
    cpu.latency.as_ref().filter(|latency| latency.count > 0)
}

impl Report {
    fn line(
        &self,
        key: &str,
        worse: fn(f64, f64) -> f64,
        of: impl Fn(&CpuReport) -> Option<f64>,
    ) -> Option<SummaryLine> {
        let mut value = Figure::exact(self.cpus.iter().filter_map(of).reduce(worse)?);
        let missed_some = |cpu: &CpuReport| {
            cpu.lost_records > 0 || cpu.lost_tracepoint_records > 0 || cpu.verdict == Verdict::Unknown
        };
        if self.cpus.iter().any(missed_some) {
            value = value.with_mark(Mark::Partial);
        }
        Some(SummaryLine::plain(key, value))
    }

    /// Watches differ in length, so counts are given as rates.
    pub fn summary(&self) -> Summary {
        let rate = |count: u64| (self.duration_s > 0.0).then(|| count as f64 / self.duration_s);
        let longest_period = |cpu: &CpuReport| cpu.threads.iter().map(|thread| thread.period.max_us).max();
        let lines = [
            self.line("latency_max_us", f64::max, |cpu| Some(microseconds(latency(cpu)?.max_us))),
            self.line("latency_p99_us", f64::max, |cpu| Some(microseconds(latency(cpu)?.p99_us))),
            self.line("run_max_us", f64::max, |cpu| cpu.max_run_us.map(microseconds)),
            self.line("period_max_us", f64::max, |cpu| longest_period(cpu).map(microseconds)),
            self.line("preemption_max_us", f64::max, |cpu| Some(microseconds(cpu.preemptions.max_us))),
            self.line("preemptions_per_s", f64::max, |cpu| rate(cpu.preemptions.count)),
            self.line("intrusions_per_s", f64::max, |cpu| rate(cpu.intrusions())),
            self.line("throttles_per_s", f64::max, |cpu| rate(cpu.throttles)),
            self.line("interrupts_per_s", f64::max, |cpu| cpu.irq_per_s),
            self.line("interrupt_max_us", f64::max, |cpu| Some(microseconds(cpu.interrupt_time.as_ref()?.max_us))),
            self.line("available_pct", f64::min, |cpu| cpu.available_pct),
        ];
        Summary {
            processor: self.host.as_ref().map_or("an unknown processor".into(), |host| host.processor.clone()),
            seconds: self.duration_s,
            lines: lines.into_iter().flatten().collect(),
            host: self.host.clone(),
            ..Summary::default()
        }
    }
}
