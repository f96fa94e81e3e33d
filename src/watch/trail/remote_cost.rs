//! What the trails cost the CPUs that are not watched. The warm-up counts too.

use crate::{
    base::units::{Nanos, seconds, timestamp},
    machine::{CpuId, MAX_CPUS},
    sample::trace::{Event, EventKind, RemoteTracing, Task},
    watch::report::TracedCpu,
};
use std::{collections::BTreeMap, sync::Arc};

const MOST_LISTED: usize = 8;

#[derive(Debug, Clone, Default)]
struct Cost {
    /// Without the time since `since`, which is when the present tracing began.
    traced: Nanos,
    since: Option<Nanos>,
    /// How many threads are followed.
    threads: usize,
    records: u64,
    tasks: Vec<String>,
    losses: Vec<Nanos>,
    was_left_out: bool,
}

impl Cost {
    fn time(&self, now: Nanos) -> Nanos {
        self.traced.saturating_add(self.since.map_or(0, |since| now.saturating_sub(since)))
    }

    fn change(&mut self, at: Nanos, tracing: RemoteTracing, task: Option<&Arc<Task>>) {
        match tracing {
            RemoteTracing::Followed => self.threads += 1,
            RemoteTracing::Unfollowed => self.threads = self.threads.saturating_sub(1),
            RemoteTracing::TooManyCpus | RemoteTracing::Refused => self.was_left_out = true,
            RemoteTracing::Begun | RemoteTracing::Ended => {}
        }
        self.traced = self.time(at);
        self.since = (tracing == RemoteTracing::Begun || self.threads > 0).then_some(at);
        // A thread that has exited may have lost its name.
        if let Some(task) = task.filter(|_| tracing != RemoteTracing::Unfollowed)
            && self.tasks.len() < MOST_LISTED
            && !self.tasks.contains(&task.name)
        {
            self.tasks.push(task.name.clone());
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct CpuCosts(BTreeMap<CpuId, Cost>);

impl CpuCosts {
    fn ongoing(&mut self, cpu: CpuId) -> Option<&mut Cost> {
        self.0.get_mut(&cpu).filter(|cost| cost.since.is_some())
    }

    /// `started` is the wall clock at the start of the watch.
    pub fn report(&self, now: Nanos, started: Nanos) -> Vec<TracedCpu> {
        let mut cpus = Vec::new();
        for (&cpu, cost) in &self.0 {
            cpus.push(TracedCpu {
                cpu,
                tasks: cost.tasks.clone(),
                traced_s: seconds(cost.time(now)),
                records: cost.records,
                losses: cost.losses.iter().map(|&at| timestamp(started.saturating_add(at))).collect(),
                left_out: cost.was_left_out,
            });
        }
        cpus
    }
}

#[derive(Debug, Clone, Default)]
pub struct RemoteCosts {
    /// Of recording every switch.
    pub traced: CpuCosts,
    /// Of recording the switches of the workload's own threads, while their CPU is not traced.
    pub followed: CpuCosts,
}

impl RemoteCosts {
    pub fn add(&mut self, Event { at, cpu, what }: Event, tasks: &[Arc<Task>]) {
        if let EventKind::Remote { tracing, task } = what
            && cpu < MAX_CPUS
        {
            let is_of_thread = matches!(tracing, RemoteTracing::Followed | RemoteTracing::Unfollowed);
            let costs = if is_of_thread { &mut self.followed } else { &mut self.traced };
            let task = task.and_then(|index| tasks.get(index as usize));
            return costs.0.entry(cpu).or_default().change(at, tracing, task);
        }
        let writer = if let EventKind::Woken { on, .. } = what { on } else { cpu };
        let Some(cost) = self.traced.ongoing(writer).or_else(|| self.followed.ongoing(writer)) else { return };
        match what {
            EventKind::Switch { .. } | EventKind::Woken { .. } | EventKind::Migrated { .. } => cost.records += 1,
            EventKind::Lost { .. } if cost.losses.len() < MOST_LISTED => cost.losses.push(at),
            _ => {}
        }
    }
}
