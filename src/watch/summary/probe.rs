//! A probe's own figures in a CPU's report. They reach up to its return to user space, which no record of the kernel
//! shows, so they take the place of those from the records.

use crate::{
    sample::trace::Probe,
    watch::{
        report::{ChosenBy, CpuReport, Gaps, Length, NoiseShare, ProbeKind, ProbeReport},
        state::{ProbeState, Progress},
    },
};

pub fn add_figures(cpu: &mut CpuReport, state: &ProbeState, progress: &Progress) {
    let Some(probe) = progress.setup.probe else { return };
    let delays = Gaps::of(&state.delays);
    let kind = match probe {
        Probe::Tick { period, priority } => {
            for thread in &mut cpu.threads {
                thread.wakeups.latency = Some(delays.clone());
                thread.wakeups.latency_missing = None;
            }
            cpu.latency = Some(delays);
            cpu.latency_missing = None;
            ProbeKind::Tick { period_us: Length(period), priority }
        }
        Probe::Spin { threshold } => {
            let lost_share = state.delays.total as f64 / progress.until as f64;
            let saw_all = progress.until > 0 && state.lost_records == 0 && !progress.lacks_traces;
            cpu.available_pct = saw_all.then(|| (100.0 * (1.0 - lost_share)).max(0.0));
            let sources = state.sources.iter().map(|(&name, time)| NoiseShare { name, time: Gaps::of(time) });
            ProbeKind::Spin { threshold_us: Length(threshold), noise: delays, sources: sources.collect() }
        }
    };
    if let Some(workload) = &mut cpu.workload {
        workload.chosen_by = ChosenBy::Probe;
    }
    let median_us = (state.delays.count > 0).then(|| Length(state.delays.quantile(0.5)));
    cpu.probe = Some(ProbeReport { kind, median_us, lost_records: state.lost_records });
}
