//! The figures of a CPU's report.

use super::{chains::ChainSummary, intruders, latency::LatencyView, probe, spike_list, workload};
use crate::{
    base::units::Nanos,
    watch::{
        report::{CpuReport, GapKind, Gaps, Length, Throttle, Verdict},
        schedule::Occupant,
        state::{CpuState, Cpus, Progress},
        tasks::Process,
    },
};

/// The verdict is left for later.
pub fn measure(
    progress: &Progress,
    state: &CpuState,
    cpus: &Cpus,
    longest_run: Option<Nanos>,
    chains: &[ChainSummary],
) -> CpuReport {
    let CpuState { cpu, occupancy, totals, .. } = state;
    let Progress { ref setup, until, .. } = *progress;
    let found = occupancy.processes.workload(until);
    // With no workload, its figures are those of a process that did nothing.
    let nobody = Process::default();
    let process = found.unwrap_or(&nobody);
    let unexplained = state.unexplained_time(until);
    let latency = LatencyView::new(progress, &cpus.wakeups, *cpu, process);
    let throttled_by = workload::throttles(process, &occupancy.history, &latency, until);
    let overruns = throttled_by.iter().find(|own| own.cause == Throttle::Deadline).map_or(0, |own| own.count);
    let intruders = intruders::of(occupancy, found, &setup.limits.allowed, until);
    let interrupts = Some(&state.interrupts).filter(|_| setup.lists_handlers);
    let saw_all = progress.lost_tracepoints == 0 && occupancy.lost_records == 0 && unexplained == 0;
    let chain_spikes = chains.iter().filter(|chain| chain.cpu == *cpu).flat_map(|chain| &chain.spikes);
    let probed = state.probe.with_open_delay(progress, occupancy);
    let mut report = CpuReport {
        probe: None,
        interrupt_time: interrupts.map(|time| Gaps { max_us: Length(time.longest), ..Gaps::of(&time.lengths) }),
        available_pct: interrupts.filter(|_| saw_all).and_then(|time| time.available_pct(process, &intruders, until)),
        cpu: *cpu,
        verdict: Verdict::Unknown,
        evidence: String::new(),
        workload: found.map(|process| workload::describe(process, &occupancy.processes, setup, until)),
        lost_records: occupancy.lost_records,
        throttles: throttled_by.iter().map(|own| own.count).sum::<u64>() - overruns,
        migrations: (setup.cpus.len() > 1).then_some(process.migrations),
        preemptions: workload::gaps(process, GapKind::Preemption, &latency, until),
        sleeps: workload::gaps(process, GapKind::Sleep, &latency, until),
        idle: (unexplained == 0).then(|| idle_gaps(state, until)),
        unexplained_us: Length(unexplained),
        worst_gaps: workload::worst_gaps(process, &occupancy.history, &latency, progress),
        intruders,
        threads: workload::periodic_threads(process, &latency, progress),
        interrupts: totals.interrupts(),
        irq_per_s: totals
            .interrupt_rate(progress.totals_since.map_or(0, |since| progress.refreshed_at.saturating_sub(since))),
        softirqs: totals.softirqs(),
        handlers: totals.handlers(),
        smi: totals.smi(),
        steal_us: totals.steal(),
        siblings: totals.siblings(),
        ipc: totals.ipc(),
        thread_per_ref: totals.thread_per_ref(),
        own_interrupts: totals.own_interrupts,
        counter_interrupts: totals.counter_interrupts,
        counts: totals.counts_of(&setup.events),
        marks: totals.marks(&setup.events),
        governor: totals.governor.clone(),
        vendor: setup.vendor,
        latency: latency.of_process(process),
        latency_missing: latency.missing.clone(),
        max_run_us: longest_run.map(Length),
        lost_tracepoint_records: progress.lost_tracepoints,
        spikes: spike_list::of(
            progress,
            cpus,
            state,
            process,
            &latency,
            &probed.spikes,
            chain_spikes.cloned().collect(),
        ),
        throttled_by,
        overruns,
    };
    probe::add_figures(&mut report, &probed, progress);
    report
}

fn idle_gaps(state: &CpuState, until: Nanos) -> Gaps {
    let history = &state.occupancy.history;
    let mut lengths = state.occupancy.idle.clone();
    if matches!(history.occupant, Occupant::Idle) {
        lengths.record(until.saturating_sub(history.since));
    }
    Gaps::of(&lengths)
}
