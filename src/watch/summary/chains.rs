//! The chains in a report, and their spikes.

use super::{
    causes,
    spike_list::{self, Costed, LONG_RUN},
};
use crate::{
    machine::CpuId,
    watch::{
        chains::{Chain, ChainFigures, ChainSpike},
        report::{ChainReport, Gaps, SpikeReport},
        spikes::text,
        state::{Cpus, Progress},
    },
};

pub struct ChainSummary {
    pub report: ChainReport,
    /// That of its first stage, under which its spikes and its limit are listed.
    pub cpu: CpuId,
    pub spikes: Vec<Costed>,
    pub has_finished: bool,
}

fn why_missing(progress: &Progress, chain: &Chain, figures: &ChainFigures) -> Option<String> {
    if let Some(reason) = progress.setup.wakeups.why_missing() {
        return Some(reason);
    }
    for (name, stage) in chain.threads.iter().zip(&figures.stages) {
        if stage.has_rival {
            return Some(format!("{name} names several threads: give the id of one"));
        }
        if stage.thread.is_none() {
            return Some(format!("no thread of the workload woke that {name} names"));
        }
    }
    (figures.lengths.count == 0).then(|| "no cycle went through every stage".into())
}

fn spike_report(progress: &Progress, cpus: &Cpus, name: &str, ChainSpike { whole, worst }: &ChainSpike) -> SpikeReport {
    let mut report = SpikeReport { text: text::of_chain(name, whole), ..spike_list::bare(progress, whole) };
    if let Some(worst) = worst {
        causes::add(&mut report, progress, cpus, worst.cpu, &worst.spike, worst.typical);
    }
    report
}

pub fn of(progress: &Progress, cpus: &Cpus, chain: &Chain) -> ChainSummary {
    let figures = chain.figures(progress.until, &cpus.states, |task| cpus.wakeups.overdue_of(task, progress.until));
    let time_missing = why_missing(progress, chain, &figures);
    let time = time_missing.is_none().then(|| Gaps::of(&figures.lengths));
    let report = ChainReport { threads: chain.threads.clone(), time, time_missing };
    let typical = figures.lengths.quantile(0.5);
    let mut spikes = Vec::new();
    for spike in figures.spikes.iter().filter(|_| report.time.is_some()) {
        let length = spike.whole.length();
        if length as f64 > LONG_RUN * typical as f64 || progress.setup.limits.chain.is_some_and(|most| length > most) {
            spikes.push((length.saturating_sub(typical), spike_report(progress, cpus, &report.name(), spike)));
        }
    }
    let first_cpu = figures.stages.iter().find_map(|stage| Some(stage.thread.as_ref()?.1));
    let cpu = first_cpu.or(cpus.states.first().map(|state| state.cpu)).unwrap_or_default();
    ChainSummary { report, cpu, spikes, has_finished: figures.has_finished }
}
