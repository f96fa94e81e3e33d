//! Counts for tasks: each CPU writes its group's totals at each switch, for as much of its time as its budget allows.

mod budget;
mod sampled_cpu;
mod slices;

use super::accounting::{process_times::AccountedProcess, thread_times::AccountedThread};
use crate::{
    base::units::Nanos,
    collect::{
        clock,
        counters::{groups::CpuCounters, reader::GroupReader},
        perf::ring_size::{RingScale, shrink_to_fit},
        proc::names::TaskNames,
    },
    events::PmuRole,
    machine::{CpuId, Machine},
    sample::{Counter, Plan, Reason, Sample, Subject},
};
use budget::Budget;
use sampled_cpu::{SampledCpu, Setup, State};
use std::{
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
};

/// We are woken when half of it is written, so a storm runs for some 250 switches before we can stop counting it.
const RING_BYTES: usize = 64 << 10;
/// Without a budget, a ring must hold a storm. This is within the locked memory that every user has for each CPU.
const LARGE_RING_BYTES: usize = 256 << 10;
/// Each wake-up polls every ring, so a large machine's are left alone after one, for this long for each CPU.
const REST_PER_CPU: Nanos = 40_000;
/// A shorter rest is not worth the wake-up that ends it.
const SHORTEST_REST: Nanos = 1_000_000;
/// The time from the start of one burst to that of the next is random, up to this.
const LONGEST_BURST_GAP: Nanos = 400_000_000;

pub struct SwitchSampling {
    cpus: Vec<SampledCpu>,
    drained_at: Nanos,
    /// All CPUs start their bursts together, so that we wake no more often on a large machine.
    next_burst_at: Nanos,
}

/// Whether only the records of switches can divide its count among tasks.
fn needs_bursts(counter: &Counter) -> bool {
    let encoding = &counter.event.encoding;
    encoding.role == PmuRole::Core || (encoding.role == PmuRole::Software && !encoding.is_context_switches())
}

impl SwitchSampling {
    pub fn start(machine: &Machine, plan: &Plan, counters: &mut CpuCounters) -> Self {
        let has_budget = plan.subject != Subject::CpusAndTasks;
        let mut sampling = Self { cpus: Vec::new(), drained_at: 0, next_burst_at: 0 };
        let largest = if has_budget { RING_BYTES } else { LARGE_RING_BYTES };
        let open = |scale: RingScale| {
            // The rings of the last attempt must give their memory back first.
            sampling.stop(counters);
            for (placement, (index, group, cpu)) in plan.placements().enumerate() {
                let Ok(reader) = &mut counters.readers[placement] else { continue };
                let Some(switches_place) = group.position("context_switches") else { continue };
                let setup = Setup {
                    placement,
                    group: index,
                    switches_place,
                    cpu,
                    ring_bytes: scale.of(largest),
                    is_isolated: machine.isolated.contains(cpu) || machine.nohz_full.contains(cpu),
                    needs_bursts: group.counters.iter().any(needs_bursts),
                };
                let budget = has_budget.then(|| Budget::new(&machine.processor, group, clock::now()));
                sampling.cpus.push(SampledCpu::start(setup, budget, reader));
            }
            sampling.lacks_locked_memory()
        };
        shrink_to_fit(largest, open, |&lacks_memory| lacks_memory);
        sampling
    }

    fn for_each_cpu(&mut self, counters: &mut CpuCounters, mut act: impl FnMut(&mut SampledCpu, &mut GroupReader)) {
        for sampled in &mut self.cpus {
            if let Ok(reader) = &mut counters.readers[sampled.setup.placement] {
                act(sampled, reader);
            }
        }
    }

    /// The groups count on as they did before the start.
    pub fn stop(&mut self, counters: &mut CpuCounters) {
        self.for_each_cpu(counters, |_, reader| reader.close_ring());
        self.cpus.clear();
    }

    pub fn lacks_locked_memory(&self) -> bool {
        self.cpus.iter().any(|sampled| sampled.state == State::Stopped(Reason::NoLockedMemory))
    }

    /// Whether the tasks that come and go on some CPU have their own rows.
    pub fn sees_short_lives(&self) -> bool {
        self.cpus.iter().any(|sampled| !matches!(sampled.state, State::Stopped(_)))
    }

    /// Until when the rings are not to be polled, if they are not now.
    pub fn rests_until(&self) -> Option<Nanos> {
        // Without a budget no record is to be lost, whatever that costs.
        let rest = REST_PER_CPU * self.cpus.iter().filter(|sampled| sampled.budget.is_some()).count() as Nanos;
        Some(self.drained_at + rest).filter(|&end| rest >= SHORTEST_REST && clock::now() < end)
    }

    /// When a burst is next to start or end, which `tend` does.
    pub fn burst_due(&self) -> Option<Nanos> {
        let start = self.cpus.iter().any(SampledCpu::makes_bursts).then_some(self.next_burst_at);
        self.cpus.iter().filter_map(SampledCpu::burst_until).chain(start).min()
    }

    fn drain(&mut self, counters: &mut CpuCounters, names: &mut TaskNames) {
        let mut about_names = Vec::new();
        self.for_each_cpu(counters, |sampled, reader| sampled.drain(reader, &mut about_names));
        names.learn_all(about_names);
        self.drained_at = clock::now();
    }

    /// Ends the bursts that are to end by `time`.
    pub fn end_bursts(&mut self, counters: &mut CpuCounters, time: Nanos) {
        self.for_each_cpu(counters, |sampled, reader| sampled.end_burst(reader, time));
    }

    /// Drains the rings, and ends and starts the bursts that are due.
    pub fn tend(&mut self, counters: &mut CpuCounters, names: &mut TaskNames) {
        let now = clock::now();
        self.end_bursts(counters, now);
        self.drain(counters, names);
        if now >= self.next_burst_at {
            self.next_burst_at = now + RandomState::new().hash_one(now) % LONGEST_BURST_GAP;
            self.for_each_cpu(counters, SampledCpu::start_burst);
        }
    }

    /// Adds the counted tasks to `sample`, whose groups were read at `read_at`, and `accounted` after that. Returns
    /// for each sampled CPU why some of the interval was not counted there, if it was not.
    pub fn finish(
        &mut self,
        counters: &mut CpuCounters,
        names: &mut TaskNames,
        accounted: &[AccountedProcess],
        read_at: Nanos,
        sample: &mut Sample,
    ) -> BTreeMap<CpuId, Option<Reason>> {
        self.drain(counters, names);
        let mut runnable = BTreeMap::<CpuId, Vec<&AccountedThread>>::new();
        for thread in accounted.iter().flat_map(|process| &process.threads).filter(|thread| thread.stat.is_runnable) {
            runnable.entry(thread.stat.cpu).or_default().push(thread);
        }
        let mut gaps = BTreeMap::new();
        self.for_each_cpu(counters, |sampled, reader| {
            let Setup { cpu, placement, .. } = sampled.setup;
            gaps.insert(cpu, sampled.gap());
            // `--tasks` promises the tasks that come and go, which only the records tell of.
            let has_gap = std::mem::take(&mut sampled.has_lost_records) || sampled.gap().is_some();
            sample.tasks_incomplete |= has_gap && sampled.budget.is_none();
            let counts = sample.readings.get(placement).and_then(|reading| reading.as_ref().ok());
            if let Some(counts) = counts {
                let runnable = runnable.remove(&cpu).unwrap_or_default();
                sampled.end_interval(&runnable, read_at, &reader.totals, counts.enabled.saturating_sub(counts.running));
            }
            sampled.take_tasks(names, &mut sample.tasks);
            if let Some(counts) = counts {
                sampled.adapt(reader, counts, sample.interval);
            }
        });
        gaps
    }
}
