//! Traces which idle state a watched CPU enters. It does so when the workload has gone to sleep, so the record delays
//! no activation. The exit has a tracepoint too, whose record would delay each, and is filtered out.

use super::{
    rings::{CpuRing, Source, TimedRecord, ring_bytes},
    trace_builder::TraceBuilder,
};
use crate::{
    base::units::Nanos,
    collect::perf::{
        ring::{RingRecord, Stamp},
        tracefs::{self, Tracepoint},
        tracepoint_ring::{self, Subscription, TracepointSample},
    },
    machine::{CpuId, SysDir},
    sample::trace::{EventKind, WatchedCpu},
};
use std::collections::BTreeMap;

/// A CPU whose enabled states are all left within this time has nothing to learn, and is spared.
const SHALLOW_US: u64 = 10;

#[derive(Debug, PartialEq)]
struct IdleState {
    name: String,
    exit_latency: Nanos,
}

/// By their numbers. Polling takes no time to leave, and starts again thousands of times a second, so it is left out.
fn states_of(root: &SysDir, cpu: CpuId) -> BTreeMap<u64, IdleState> {
    let folder = root.cpu_dir(cpu).join("cpuidle");
    let mut states = BTreeMap::new();
    for number in folder.numbered("state") {
        let state = folder.join(format!("state{number}"));
        if let (Some(name), Some(latency_us @ 1..)) = (state.text("name"), state.value::<u64>("latency")) {
            states.insert(number.into(), IdleState { name, exit_latency: latency_us.saturating_mul(1000) });
        }
    }
    states
}

pub struct IdleTracer {
    tracepoint: [Tracepoint<()>; 1],
    states: BTreeMap<CpuId, BTreeMap<u64, IdleState>>,
}

impl IdleTracer {
    /// `None` if no CPU has a deep state or the kernel cannot trace it. The time then stays unexplained.
    pub fn open(root: &SysDir, watched: &[WatchedCpu], rings: &mut Vec<CpuRing>) -> Option<Self> {
        let has_deep_state = |own: &&WatchedCpu| own.idle_states.iter().any(|(_, latency)| *latency > SHALLOW_US);
        let cpus = watched.iter().filter(has_deep_state).map(|own| own.cpu);
        let states = BTreeMap::from_iter(cpus.map(|cpu| (cpu, states_of(root, cpu))));
        if states.is_empty() {
            return None;
        }
        let tracepoint =
            tracefs::with_events(root, |events| Tracepoint::read(events, (), "power/cpu_idle", &["state"]))??;
        for (&cpu, own) in &states {
            let filter = Vec::from_iter(own.keys().map(|number| format!("state == {number}"))).join(" || ");
            let subscription = Subscription { id: tracepoint.id, filter: Some(filter), ..Subscription::default() };
            if let Ok(ring) = tracepoint_ring::open(cpu, &[subscription], Stamp::Time, ring_bytes(watched.len()) / 2) {
                rings.push(CpuRing { cpu, source: Source::IdleStates, ring });
            }
        }
        Some(Self { tracepoint: [tracepoint], states })
    }

    pub fn add_record(&self, TimedRecord { at, cpu, record, .. }: TimedRecord, builder: &mut TraceBuilder) {
        if let RingRecord::AnonymousSample(body) = record
            && let Some(sample) = TracepointSample::parse(&body)
            && let Some(hit) = Tracepoint::decode(&self.tracepoint, sample.record)
            && let Some(entered) = self.states.get(&cpu).and_then(|states| states.get(&hit.values[0]))
        {
            let state = builder.name_index(&entered.name);
            builder.add_event(at, cpu, EventKind::IdleEntered { state, exit_latency: entered.exit_latency });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::FakeRoot;

    #[test]
    fn states_keep_the_kernels_numbers_and_polling_is_left_out() {
        let root = FakeRoot::empty();
        for (number, name, latency) in [(0, "POLL", "0"), (1, "C1", "2"), (2, "C6", "133")] {
            root.set_cpus(&format!("cpu3/cpuidle/state{number}/name"), name);
            root.set_cpus(&format!("cpu3/cpuidle/state{number}/latency"), latency);
        }
        let states = states_of(&root.dir(), 3);
        assert_eq!(Vec::from_iter(states.keys()), [&1, &2]);
        assert_eq!(states[&2], IdleState { name: "C6".into(), exit_latency: 133_000 });
    }
}
