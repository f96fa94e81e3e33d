//! What one process did on one CPU.

use super::threads::Threads;
use crate::{
    base::units::Nanos,
    machine::CpuId,
    sample::{
        Pid,
        trace::{Policy, Quota, Task},
    },
    watch::{
        distribution::Distribution,
        report::{GapKind, SpikeKind, Throttle},
        schedule::{ClosedGaps, OpenGap, RunsByName},
        spikes::{Spike, Spikes},
        trail::SchedulerLog,
    },
};
use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ProcessKey {
    /// The workload that the user named. A command's processes count as one.
    #[default]
    Named,
    Other(Pid),
}

impl ProcessKey {
    pub fn of(task: &Task) -> Self {
        if task.chosen { Self::Named } else { Self::Other(task.pid) }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Process {
    pub key: ProcessKey,
    /// For how long it had the CPU.
    pub held: Nanos,
    /// What interrupt handlers took of that.
    pub interrupted: Nanos,
    /// Set if it is a program with a real-time or deadline thread. The higher rank runs first.
    pub real_time_rank: Option<u32>,
    pub runs: RunsByName,
    pub threads: Threads,
    pub preemptions: ClosedGaps,
    pub sleeps: ClosedGaps,
    /// Of all its threads.
    pub latency: Distribution,
    /// Sleeps that ended with no waking on record.
    pub unmeasured_wakeups: u64,
    /// How often one of its threads came here from another watched CPU.
    pub migrations: u64,
    /// Activations that went on on another CPU.
    pub unmeasured_runs: u64,
    /// The name of a thread that went on where the watch could not follow it.
    pub departed: Option<String>,
    pub spikes: Spikes,
    pub throttles: BTreeMap<Throttle, u64>,
    /// The last one that throttled it.
    pub quota: Option<Quota>,
    /// Some of its threads were dropped while alive, so a longer gap or period may have been missed.
    pub is_incomplete: bool,
    /// These two start again with each slice of the timeline.
    pub held_in_slice: Nanos,
    pub worst_in_slice: Nanos,
}

impl Process {
    pub fn note_policy(&mut self, task: &Task) {
        let rank = match task.scheduling.policy {
            // Many of the kernel's own threads are real-time, and none of them is anyone's workload.
            _ if task.scheduling.is_kernel_thread => None,
            Policy::RealTime { priority } => Some(priority),
            Policy::Deadline { .. } => Some(u32::MAX),
            Policy::Normal | Policy::Unknown => None,
        };
        self.real_time_rank = self.real_time_rank.max(rank);
    }

    /// Finds the parties to its new spikes, and makes spikes of the new long sleeps that a preempted waker caused.
    pub fn follow_spikes(&mut self, log: &SchedulerLog, cpu: CpuId, warmup: Nanos) {
        for gap in self.sleeps.worst.iter_mut().filter(|gap| !gap.is_followed) {
            gap.is_followed = true;
            let Some(spike) = Spike::of_wait(log, cpu, gap.since..gap.since + gap.length, warmup) else { continue };
            let is_its_run = |run: &Spike| run.task.tid == spike.task.tid && run.time.contains(&gap.since);
            if !self.spikes.iter().any(|known| known.kind == SpikeKind::Run && is_its_run(known)) {
                gap.cause = "a waker that was preempted".into();
                self.spikes.offer_of(&spike.task.clone(), SpikeKind::Wait, gap.length, || spike);
            }
        }
        self.spikes.follow(log, cpu, warmup);
    }

    pub fn record_gap(&mut self, gap: &OpenGap, until: Nanos, cause: impl FnOnce() -> String) {
        match gap.kind {
            GapKind::Sleep => self.sleeps.record(gap, until, cause),
            GapKind::Preemption => {
                self.preemptions.record(gap, until, cause);
                if gap.is_from_before {
                    self.latency.record(gap.length(until));
                }
                self.worst_in_slice = self.worst_in_slice.max(gap.length(until));
            }
        }
    }

    pub fn open_gaps(&self, kind: GapKind) -> impl Iterator<Item = &OpenGap> {
        self.threads.open_gaps().filter(move |gap| gap.kind == kind)
    }

    pub fn is_alive(&self) -> bool {
        self.threads.iter().any(|thread| thread.exited.is_none())
    }

    pub fn prune(&mut self, now: Nanos) {
        for gap in self.threads.prune(now) {
            self.record_gap(&gap, now, || "still away".into());
            self.is_incomplete = true;
        }
    }
}
