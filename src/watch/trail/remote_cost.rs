//! What it cost the CPUs that are not watched to be traced for a waker. The warm-up counts too.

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
    records: u64,
    tasks: Vec<String>,
    losses: Vec<Nanos>,
    was_left_out: bool,
}

#[derive(Debug, Clone, Default)]
pub struct RemoteCosts(BTreeMap<CpuId, Cost>);

impl RemoteCosts {
    pub fn add(&mut self, Event { at, cpu, what }: Event, tasks: &[Arc<Task>]) {
        if let EventKind::Remote { tracing, task } = what
            && cpu < MAX_CPUS
        {
            let cost = self.0.entry(cpu).or_default();
            cost.traced = cost.traced.saturating_add(cost.since.map_or(0, |since| at.saturating_sub(since)));
            cost.since = (tracing == RemoteTracing::Begun).then_some(at);
            cost.was_left_out |= matches!(tracing, RemoteTracing::TooManyCpus | RemoteTracing::Refused);
            if let Some(task) = task.and_then(|index| tasks.get(index as usize))
                && cost.tasks.len() < MOST_LISTED
                && !cost.tasks.contains(&task.name)
            {
                cost.tasks.push(task.name.clone());
            }
            return;
        }
        let writer = if let EventKind::Woken { on, .. } = what { on } else { cpu };
        let Some(cost) = self.0.get_mut(&writer).filter(|cost| cost.since.is_some()) else { return };
        match what {
            EventKind::Switch { .. } | EventKind::Woken { .. } | EventKind::Migrated { .. } => cost.records += 1,
            EventKind::Lost { .. } if cost.losses.len() < MOST_LISTED => cost.losses.push(at),
            _ => {}
        }
    }

    /// `started` is the wall clock at the start of the watch.
    pub fn report(&self, now: Nanos, started: Nanos) -> Vec<TracedCpu> {
        let mut cpus = Vec::new();
        for (&cpu, cost) in &self.0 {
            cpus.push(TracedCpu {
                cpu,
                tasks: cost.tasks.clone(),
                traced_s: seconds(cost.traced.saturating_add(cost.since.map_or(0, |since| now.saturating_sub(since)))),
                records: cost.records,
                losses: cost.losses.iter().map(|&at| timestamp(started.saturating_add(at))).collect(),
                left_out: cost.was_left_out,
            });
        }
        cpus
    }
}
