//! Puts the report together: the figures of each CPU and each chain, and what the limits and the audit make of them.

use super::{
    audit,
    limits::{
        checks::{self, Check},
        evidence, verdict,
    },
    report::Report,
    state::{CpuState, Cpus, Progress},
    summary::{chains, figures, latency::LatencyView},
    tasks::Extremes,
};
use crate::base::{SCHEMA, units::seconds};

/// Of the workload's threads on one CPU that a limit names.
fn extremes_of(progress: &Progress, cpus: &Cpus, state: &CpuState, selector: &str) -> Extremes {
    let Some(process) = state.occupancy.processes.workload(progress.until) else { return Extremes::default() };
    LatencyView::new(progress, &cpus.wakeups, state.cpu, process).extremes_of(process, selector)
}

fn extremes_of_stages(progress: &Progress, cpus: &Cpus, selectors: &[String]) -> Extremes {
    let mut extremes = Extremes::default();
    for state in &cpus.states {
        for selector in selectors {
            extremes.absorb(extremes_of(progress, cpus, state, selector));
        }
    }
    extremes
}

pub fn of(progress: &Progress, watched: &Cpus) -> Report {
    let Progress { setup, until, ending, .. } = progress;
    let chains: Vec<_> = watched.chains.iter().map(|chain| chains::of(progress, watched, chain)).collect();
    let mut cpus = Vec::new();
    let mut all_checks = Vec::new();
    let mut all_doubts = Vec::new();
    let mut of_threads = vec![Vec::new(); setup.limits.of_threads.len()];
    for state in &watched.states {
        let workload = state.occupancy.processes.workload(*until);
        let extremes = workload.map(|process| process.threads.extremes(*until)).unwrap_or_default();
        let mut cpu = figures::measure(progress, state, &watched.wakeups, extremes.run, &chains);
        let doubts = evidence::of_cpu(progress, state, &cpu);
        verdict::judge(setup, &mut cpu, &doubts, *until);
        all_checks.extend(checks::of_cpu(&setup.limits, &cpu, &extremes, &doubts));
        for (limit, of_limit) in setup.limits.of_threads.iter().zip(&mut of_threads) {
            let named = extremes_of(progress, watched, state, &limit.thread);
            of_limit.push(checks::of_threads(limit, progress, state.cpu, &named, &doubts));
        }
        // A rate over time that was partly not seen is too low. It can break a limit, but is no figure to show.
        if progress.lacks_traces {
            cpu.irq_per_s = None;
        }
        all_doubts.extend(doubts);
        cpus.push(cpu);
    }
    all_checks.extend(of_threads.into_iter().filter_map(checks::worst));
    if let Some(most) = setup.limits.chain {
        for chain in &chains {
            let extremes = extremes_of_stages(progress, watched, &chain.report.threads);
            all_checks.push(checks::of_chain(chain, most, progress, &extremes, &all_doubts));
        }
    }
    let limits: Vec<_> = all_checks.into_iter().map(Check::result).collect();
    Report {
        schema: SCHEMA,
        started: progress.timestamp(0),
        duration_s: seconds(*until),
        ended: ending.as_ref().map(ToString::to_string),
        gate: checks::gate(ending.as_ref(), &limits),
        limits,
        warmup_s: setup.limits.warmup.map(seconds),
        host: setup.host.clone(),
        audit: audit::of(setup, &cpus),
        chains: chains.into_iter().map(|chain| chain.report).collect(),
        cpus,
    }
}
