//! Puts the report together: the figures of each CPU and each chain, and what the limits and the audit make of them.

use super::{
    audit,
    limits::{
        checks::{self, Check},
        evidence, verdict,
    },
    report::Report,
    state::{CpuState, Cpus, Progress},
    summary::{causes, chains, figures, latency::LatencyView},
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

/// Whether a CPU has anything to say of a workload that is followed. If none has seen that, the first CPU says so.
fn may_have_workload(progress: &Progress, cpus: &Cpus, state: &CpuState) -> bool {
    let is_first = progress.setup.cpus.first().is_some_and(|first| first.cpu == state.cpu);
    let has_workload = |state: &CpuState| state.occupancy.processes.workload(progress.until).is_some();
    has_workload(state) || state.occupancy.lost_records > 0 || (is_first && !cpus.states.iter().any(has_workload))
}

pub fn of(progress: &Progress, watched: &Cpus) -> Report {
    let Progress { setup, until, ending, .. } = progress;
    let chains: Vec<_> = watched.chains.iter().map(|chain| chains::of(progress, watched, chain)).collect();
    let mut cpus = Vec::new();
    let mut all_checks = Vec::new();
    let mut all_doubts = Vec::new();
    let mut of_threads = vec![Vec::new(); setup.limits.of_threads.len()];
    let follows = setup.limits.follows_workload;
    for state in watched.states.iter().filter(|state| !follows || may_have_workload(progress, watched, state)) {
        let workload = state.occupancy.processes.workload(*until);
        let extremes = workload.map(|process| process.threads.extremes(*until)).unwrap_or_default();
        let mut cpu = figures::measure(progress, state, watched, extremes.run, &chains);
        let doubts = evidence::of_cpu(progress, state, &cpu);
        verdict::judge(setup, &mut cpu, &doubts, *until);
        let is_unused = follows && progress.has_run && workload.is_none_or(|process| process.held == 0);
        for check in checks::of_cpu(&setup.limits, &cpu, &extremes, &doubts) {
            if !is_unused || evidence::ON_THREADS.contains(&check.limit) {
                all_checks.push(check);
            } else if check.doubt.is_some() {
                all_checks.push(Check { seen: Err(String::new()), ..check });
            }
        }
        for (limit, of_limit) in setup.limits.of_threads.iter().zip(&mut of_threads) {
            let named = extremes_of(progress, watched, state, &limit.thread);
            of_limit.push(checks::of_threads(limit, progress, state.cpu, &named, &doubts));
        }
        // A rate over time that was partly not seen is too low. It can break a limit, but is no figure to show.
        if progress.lacks_traces {
            cpu.irq_per_s = None;
        }
        all_doubts.extend(doubts);
        // Where its threads only slept, what else ran is of no interest.
        if !is_unused || !cpu.threads.is_empty() || !cpu.spikes.is_empty() || cpu.lost_records > 0 {
            cpus.push(cpu);
        }
    }
    let migrations = cpus.iter().map(|cpu| cpu.migrations).sum::<Option<u64>>();
    let mut all_checks = checks::join_across_cpus(all_checks, follows, migrations > Some(0));
    all_checks.extend(of_threads.into_iter().filter_map(checks::worst));
    if let Some(most) = setup.limits.chain {
        for chain in &chains {
            let extremes = extremes_of_stages(progress, watched, &chain.report.threads);
            all_checks.push(checks::of_chain(chain, most, progress, &extremes, &all_doubts));
        }
    }
    // A limit is printed under its CPU.
    for check in all_checks.iter_mut().filter(|check| cpus.iter().all(|cpu| cpu.cpu != check.cpu)) {
        check.cpu = cpus.first().map_or(check.cpu, |cpu| cpu.cpu);
    }
    let limits: Vec<_> = all_checks.into_iter().map(Check::result).collect();
    Report {
        schema: SCHEMA,
        started: progress.timestamp(0),
        duration_s: seconds(*until),
        ended: ending.as_ref().map(ToString::to_string),
        gate: checks::gate(ending.as_ref(), &limits),
        limits,
        migrations,
        warmup_s: setup.limits.warmup.map(seconds),
        host: setup.host.clone(),
        traced_cpus: watched.remote_costs.traced.report(progress.elapsed(), setup.unix_time),
        followed_threads: watched.remote_costs.followed.report(progress.elapsed(), setup.unix_time),
        audit: audit::of(setup, &cpus, &causes::pinned_cpus(progress, watched)),
        chains: chains.into_iter().map(|chain| chain.report).collect(),
        cpus,
    }
}
