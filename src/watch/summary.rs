//! Builds the report from a watch's state. Whatever is still open counts as far as it has come.

use super::{
    Watch, audit,
    distribution::Distribution,
    limits,
    occupancy::{Occupancy, Occupant, UNSEEN},
    report::{
        Bin, CpuReport, Gaps, HandlerReport, Intruder, Length, Named, PeriodicThread, Report, Sibling, Spread, Verdict,
        WorkloadReport, WorstGap,
    },
    tallies::Tallies,
    tenant::{Gap, GapKind, Runs, Tenant},
    verdict,
};
use crate::{
    base::units::{Nanos, seconds, timestamp},
    machine::CpuId,
    sample::{
        Pid, Ticks,
        trace::{Workload, is_tallied_elsewhere},
    },
};
use std::{cmp::Reverse, collections::BTreeMap};

const MOST_THREADS_LISTED: usize = 32;
const WORST_LISTED: usize = 5;
/// The upper bounds of a histogram's bins; one more bin holds the rest.
const BIN_EDGES_US: [Nanos; 12] = [3, 10, 30, 100, 300, 1_000, 3_000, 10_000, 30_000, 100_000, 300_000, 1_000_000];

fn gaps(closed: &Distribution, open: impl Iterator<Item = Nanos>) -> Gaps {
    let mut lengths = closed.clone();
    open.for_each(|length| lengths.record(length));
    let highs = BIN_EDGES_US.map(|edge| Some(edge * 1000)).into_iter().chain([None]);
    let lows = [0].into_iter().chain(BIN_EDGES_US.map(|edge| edge * 1000));
    let bin = |(low, high): (Nanos, Option<Nanos>)| Bin {
        below_us: high.map(Length),
        count: lengths.count_within(low, high.unwrap_or(Nanos::MAX)),
    };
    Gaps {
        count: lengths.count,
        total_us: Length(lengths.total),
        max_us: Length(lengths.max),
        p99_us: Length(lengths.quantile(0.99)),
        histogram: lows.zip(highs).map(bin).collect(),
    }
}

fn spread(lengths: &Distribution) -> Spread {
    Spread { min_us: Length(lengths.min), p99_us: Length(lengths.quantile(0.99)), max_us: Length(lengths.max) }
}

fn by_count(counts: &BTreeMap<String, u64>) -> Vec<Named> {
    let mut named: Vec<_> = counts.iter().map(|(name, &count)| Named { name: name.clone(), count }).collect();
    named.sort_by_key(|named| Reverse(named.count));
    named
}

fn distinct_total(interrupts: &BTreeMap<String, u64>) -> f64 {
    interrupts
        .iter()
        .filter(|(name, _)| !is_tallied_elsewhere(name.as_bytes()))
        .fold(0.0, |total, (_, &count)| total + count as f64)
}

impl Watch {
    pub fn report(&self) -> Report {
        let cpus: Vec<_> = self
            .setup
            .cpus
            .iter()
            .zip(&self.cpus)
            .map(|(watched, (occupancy, tallies))| self.cpu_report(watched.cpu, occupancy, tallies))
            .collect();
        Report {
            schema: 1,
            started: timestamp(self.setup.unix_time),
            duration_s: seconds(self.until),
            ended: self.ending.clone(),
            limits: cpus.iter().flat_map(|cpu| limits::judge(&self.setup.limits, cpu)).collect(),
            audit: audit::of(&self.setup, &cpus),
            cpus,
        }
    }

    fn cpu_report(&self, cpu: CpuId, occupancy: &Occupancy, tallies: &Tallies) -> CpuReport {
        let (workload, nobody) = (occupancy.workload(), Tenant::default());
        let tenant = workload.map_or(&nobody, |(_, tenant)| tenant);
        let open = |kind| {
            tenant.open_gaps().filter(move |gap| gap.kind == kind).map(|gap| self.until.saturating_sub(gap.since))
        };
        let open_run = self.until.saturating_sub(occupancy.since);
        let is_idle = matches!(occupancy.occupant, Occupant::Idle);
        // With /proc mounted hidepid, a task that never switches is invisible; the kernel's accounting is not.
        let is_hidden =
            is_idle && occupancy.is_presumed() && tallies.ticks.busy() >= 5.0 && tallies.ticks.busy_share() > Some(0.5);
        let is_unexplained = is_hidden || matches!(occupancy.occupant, Occupant::Unseen { certain: false });
        let unexplained = occupancy.unexplained + if is_unexplained { open_run } else { 0 };
        let interrupts = tallies.interrupts.as_ref();
        let mut handlers: Vec<_> = tallies
            .handlers
            .iter()
            .map(|(name, handler)| HandlerReport {
                name: name.clone(),
                count: handler.count,
                total_us: Length(handler.total),
                max_us: Length(handler.longest),
            })
            .collect();
        handlers.sort_by_key(|handler| Reverse(handler.total_us));
        let mut report = CpuReport {
            cpu,
            verdict: Verdict::Unknown,
            evidence: String::new(),
            workload: workload.map(|(pid, tenant)| self.describe(pid, tenant)),
            lost_records: occupancy.lost,
            throttles: tenant.throttles,
            preemptions: gaps(&tenant.preemptions, open(GapKind::Preemption)),
            sleeps: gaps(&tenant.sleeps, open(GapKind::Sleep)),
            idle: (unexplained == 0).then(|| gaps(&occupancy.idle, is_idle.then_some(open_run).into_iter())),
            unexplained_us: Length(unexplained),
            worst_gaps: self.worst_gaps(occupancy, tenant),
            intruders: intruders(occupancy, workload.map(|(pid, _)| pid), open_run),
            threads: self.periodic_threads(tenant),
            interrupts: interrupts.map(by_count).unwrap_or_default(),
            irq_per_s: interrupts
                .filter(|_| self.tallied_until > 0)
                .map(|counts| distinct_total(counts) / seconds(self.tallied_until)),
            softirqs: by_count(&tallies.softirqs),
            handlers,
            smi: tallies.counts.get("smi").map(|count| count.round() as u64),
            steal_us: Length((tallies.ticks.steal as f64 / Ticks::PER_SECOND * 1e9) as Nanos),
            siblings: tallies
                .sibling_ticks
                .iter()
                .map(|(&cpu, ticks)| Sibling { cpu, busy_pct: ticks.busy_share().map(|share| 100.0 * share) })
                .collect(),
            ipc: tallies.ratio("instructions", "cycles"),
            thread_per_ref: tallies
                .ratio("cycles", "ref_cycles")
                .or(tallies.ratio("aperf", "mperf"))
                .or(tallies.ratio("cycles", "p0_cycles")),
            own_interrupts: tallies.own_interrupts,
        };
        (report.verdict, report.evidence) = verdict::of(&self.setup, &report, self.until);
        report
    }

    fn describe(&self, pid: Pid, tenant: &Tenant) -> WorkloadReport {
        let held_pct = (100.0 * tenant.held as f64 / self.until.max(1) as f64).min(100.0);
        let (name, pid, chosen_by) = match &self.setup.workload {
            Workload::Process { pid, name } => (name.clone(), Some(*pid), "pid"),
            Workload::Command { line } => (line.clone(), None, "command"),
            Workload::Longest => {
                let first = tenant
                    .threads
                    .values()
                    .min_by_key(|thread| (thread.task.tid != pid, thread.task.tid))
                    .map(|thread| &thread.task.name);
                (first.or(tenant.ledger.0.keys().next()).cloned().unwrap_or_default(), Some(pid), "longest")
            }
        };
        WorkloadReport { name, pid, chosen_by, held_pct }
    }

    /// Preemptions come first: a periodic workload's sleeps are longer, and meant.
    fn worst_gaps(&self, occupancy: &Occupancy, tenant: &Tenant) -> Vec<WorstGap> {
        let open = tenant.open_gaps().map(|gap| {
            let (kind, since) = (gap.kind, gap.since);
            (
                Gap {
                    kind,
                    since,
                    length: self.until.saturating_sub(since),
                    cause: occupancy.cause(kind, since, self.until),
                },
                true,
            )
        });
        let closed = tenant.worst_preemptions.iter().chain(&tenant.worst_sleeps).map(|gap| (gap.clone(), false));
        let mut worst: Vec<_> = closed.chain(open).collect();
        worst.sort_by_key(|(gap, _)| (gap.kind == GapKind::Sleep, Reverse(gap.length), gap.since));
        let listed = |(gap, open): (Gap, bool)| WorstGap {
            kind: if gap.kind == GapKind::Sleep { "sleep" } else { "preemption" },
            time: timestamp(self.setup.unix_time.saturating_add(gap.since)),
            at_s: seconds(gap.since),
            length_us: Length(gap.length),
            cause: gap.cause,
            open,
        };
        worst.into_iter().take(WORST_LISTED).map(listed).collect()
    }

    fn periodic_threads(&self, tenant: &Tenant) -> Vec<PeriodicThread> {
        let mut threads = Vec::new();
        for thread in tenant.threads.values().filter(|thread| thread.activations.intervals.count > 0) {
            let mut period = spread(&thread.activations.intervals);
            // An activation that is overdue is already the worst.
            if let Some(last) = thread.activations.last.filter(|_| thread.exited.is_none()) {
                period.max_us = period.max_us.max(Length(self.until.saturating_sub(last)));
            }
            let (tid, name, activations) =
                (thread.task.tid, thread.task.name.clone(), thread.activations.intervals.count + 1);
            threads.push(PeriodicThread { tid, name, activations, period, run: spread(&thread.run_lengths) });
        }
        // The latest thread is always listed, since a limit is held against the list.
        let latest = threads
            .iter()
            .map(|thread| (thread.period.max_us, thread.tid))
            .max()
            .filter(|_| threads.len() > MOST_THREADS_LISTED);
        threads.sort_by_key(|thread| {
            (Some((thread.period.max_us, thread.tid)) != latest, Reverse(thread.activations), thread.tid)
        });
        threads.truncate(MOST_THREADS_LISTED);
        threads
    }
}

fn intruders(occupancy: &Occupancy, workload: Option<Pid>, open_run: Nanos) -> Vec<Intruder> {
    let mut others: Vec<_> = occupancy.tenants.iter().filter(|(pid, _)| Some(**pid) != workload).collect();
    others.sort_by_key(|(pid, _)| **pid);
    let threads = || others.iter().flat_map(|(_, tenant)| tenant.threads.values());
    let mut ledger = occupancy.departed.clone();
    others.iter().for_each(|(_, tenant)| ledger.absorb(&tenant.ledger));
    match &occupancy.occupant {
        Occupant::Task(task) if workload.is_none_or(|pid| !occupancy.is_occupied_by(pid)) => {
            let counted = threads().any(|thread| thread.task.tid == task.tid && thread.counted);
            ledger.add(&task.name, Runs::one(open_run, !counted));
        }
        Occupant::Unseen { certain: true } => ledger.add(UNSEEN, Runs::one(open_run, false)),
        _ => {}
    }
    let intruder = |(name, runs): (String, Runs)| {
        // A lone task's own rhythm is not blurred by a workload of the same name.
        let own = threads()
            .find(|thread| runs.tasks == 1 && thread.task.name == name)
            .and_then(|thread| thread.activations.period());
        let shares_name = workload
            .and_then(|pid| occupancy.tenants.get(&pid))
            .is_some_and(|tenant| tenant.ledger.0.contains_key(&name));
        let period = own.or_else(|| occupancy.cadences.get(&name).filter(|_| !shares_name)?.period());
        Intruder {
            name,
            tasks: runs.tasks.max(1),
            runs: runs.runs,
            total_us: Length(runs.total),
            max_us: Length(runs.longest),
            period_us: period.map(Length),
        }
    };
    let mut intruders: Vec<_> = ledger.0.into_iter().map(intruder).collect();
    intruders.sort_by_key(|intruder| Reverse(intruder.total_us));
    intruders
}
