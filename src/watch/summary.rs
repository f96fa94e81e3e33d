//! Builds the report from a watch's state.

use super::{
    audit, evidence,
    gaps::GapKind,
    gate,
    history::Occupant,
    intruders,
    latency::LatencyView,
    limits,
    process::{Process, ProcessKey},
    report::{CpuReport, Gaps, Length, Report, Verdict},
    spike_list,
    state::{CpuState, Watch},
    throttle::Throttle,
    verdict, workload,
};
use crate::base::{
    SCHEMA,
    units::{Nanos, seconds, timestamp},
};

impl Watch {
    pub fn report(&self) -> Report {
        if !self.is_warming_up() {
            return self.judge();
        }
        let mut blank = self.clone();
        blank.restart(self.until);
        blank.judge()
    }

    fn judge(&self) -> Report {
        let mut cpus = Vec::new();
        let mut limits = Vec::new();
        for state in &self.cpus {
            let workload = state.occupancy.processes.workload(self.until);
            let extremes = workload.map(|process| process.threads.extremes(self.until)).unwrap_or_default();
            let mut cpu = self.measure(state, extremes.run);
            let doubts = evidence::of_cpu(self, state, &cpu, &extremes);
            verdict::judge(&self.setup, &mut cpu, &doubts, self.until);
            limits.extend(limits::judge(&self.setup.limits, &cpu, extremes.period, &doubts));
            // A rate over time that was partly not seen is too low. It can break a limit, but is no figure to show.
            if self.lacks_traces {
                cpu.irq_per_s = None;
            }
            cpus.push(cpu);
        }
        Report {
            schema: SCHEMA,
            started: timestamp(self.started()),
            duration_s: seconds(self.until),
            ended: self.ending.as_ref().map(ToString::to_string),
            gate: gate::judge(self.ending.as_ref(), &limits),
            limits,
            warmup_s: self.setup.limits.warmup.map(seconds),
            host: self.setup.host.clone(),
            audit: audit::of(&self.setup, &cpus),
            cpus,
        }
    }

    /// A CPU's figures, without the verdict.
    fn measure(&self, state: &CpuState, longest_run: Option<Nanos>) -> CpuReport {
        let CpuState { cpu, occupancy, totals, .. } = state;
        let found = occupancy.processes.workload(self.until);
        // With no workload, its figures are those of a process that did nothing.
        let nobody = Process::new(ProcessKey::Named);
        let process = found.unwrap_or(&nobody);
        let unexplained = unexplained_time(state, self.until);
        let overruns = process.throttles.get(&Throttle::Deadline).copied().unwrap_or(0);
        let latency = LatencyView::new(self, *cpu, process);
        let intruders = intruders::of(occupancy, found, &self.setup.limits.allowed, self.until);
        let interrupts = Some(&state.interrupts).filter(|_| self.setup.lists_handlers);
        let saw_all = self.lost_tracepoints == 0 && occupancy.lost_records == 0 && unexplained == 0;
        CpuReport {
            interrupt_time: interrupts.map(|time| Gaps { max_us: Length(time.longest), ..Gaps::fine(&time.lengths) }),
            available_pct: interrupts
                .filter(|_| saw_all)
                .and_then(|time| time.available_pct(process, &intruders, self.until)),
            cpu: *cpu,
            verdict: Verdict::Unknown,
            evidence: String::new(),
            workload: found.map(|process| workload::describe(process, &occupancy.processes, &self.setup, self.until)),
            lost_records: occupancy.lost_records,
            throttles: process.throttles.values().sum::<u64>() - overruns,
            preemptions: workload::gaps(process, GapKind::Preemption, &latency, self.until),
            sleeps: workload::gaps(process, GapKind::Sleep, &latency, self.until),
            idle: (unexplained == 0).then(|| idle_gaps(state, self.until)),
            unexplained_us: Length(unexplained),
            worst_gaps: workload::worst_gaps(process, &occupancy.history, &latency, self.started(), self.until),
            intruders,
            threads: workload::periodic_threads(process, &latency, self.until),
            interrupts: totals.interrupts(),
            irq_per_s: totals
                .interrupt_rate(self.totals_since.map_or(0, |since| self.refreshed_at.saturating_sub(since))),
            softirqs: totals.softirqs(),
            handlers: totals.handlers(),
            smi: totals.smi(),
            steal_us: totals.steal(),
            siblings: totals.siblings(),
            ipc: totals.ipc(),
            thread_per_ref: totals.thread_per_ref(),
            own_interrupts: totals.own_interrupts,
            counter_interrupts: totals.counter_interrupts,
            counts: totals.counts_of(&self.setup.events),
            marks: totals.marks(&self.setup.events),
            governor: totals.governor.clone(),
            vendor: self.setup.vendor,
            latency: latency.of_process(process),
            latency_missing: latency.missing.clone(),
            max_run_us: longest_run.map(Length),
            lost_tracepoint_records: self.lost_tracepoints,
            spikes: spike_list::of(self, state, process, &latency),
            throttled_by: workload::throttles(process),
            overruns,
        }
    }
}

fn idle_gaps(state: &CpuState, until: Nanos) -> Gaps {
    let history = &state.occupancy.history;
    let mut lengths = state.occupancy.idle.clone();
    if matches!(history.occupant, Occupant::Idle) {
        lengths.record(until.saturating_sub(history.since));
    }
    Gaps::of(&lengths)
}

/// The time that may be the idle task's or that of a task which we cannot see.
pub(super) fn unexplained_time(state: &CpuState, until: Nanos) -> Nanos {
    let CpuState { occupancy, totals, .. } = state;
    let is_unexplained_now = match occupancy.history.occupant {
        // With /proc mounted hidepid, a task that never switches is invisible; the kernel's accounting is not.
        Occupant::Idle => occupancy.is_presumed() && totals.was_mostly_busy(),
        Occupant::Unseen { cannot_be_idle } => !cannot_be_idle,
        Occupant::Task(_) | Occupant::Unknown => false,
    };
    let open_run = if is_unexplained_now { until.saturating_sub(occupancy.history.since) } else { 0 };
    occupancy.unexplained + open_run
}
