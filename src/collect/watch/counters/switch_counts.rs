//! Turns the totals that a group writes at each switch into what each task counted.

use crate::{
    collect::{
        perf::{parse_group_bytes, ring::RingRecord},
        watch::{rings::TimedRecord, trace_builder::TraceBuilder},
    },
    sample::{Counts, Group, trace::EventKind},
};

pub const PAGE_FAULTS: &str = "page-faults";

/// One CPU's.
pub struct SwitchCounts {
    /// Places in the group.
    instructions: Option<usize>,
    cycles: Option<usize>,
    cache_misses: Option<usize>,
    page_faults: Option<usize>,
    smi: Option<usize>,
    /// A guest may never count a cache miss, so its zeros are true only once it has.
    trusts_cache_misses: bool,
    /// At the switch before.
    totals: Option<Counts>,
}

impl SwitchCounts {
    pub fn new(group: &Group, is_guest: bool) -> Self {
        Self {
            instructions: group.position("instructions"),
            cycles: group.position("cycles"),
            cache_misses: group.position("cache_misses"),
            page_faults: group.position(PAGE_FAULTS),
            smi: group.position("smi"),
            trusts_cache_misses: !is_guest,
            totals: None,
        }
    }

    pub fn add_record(&mut self, TimedRecord { at, cpu, record, .. }: TimedRecord, builder: &mut TraceBuilder) {
        // After a loss, the next totals cover several tasks.
        self.totals.take_if(|_| matches!(record, RingRecord::Lost(_)));
        let RingRecord::Sample { task, body } = record else { return };
        let Some(earlier) = std::mem::replace(&mut self.totals, parse_group_bytes(&body)) else { return };
        let Some(change) = self.totals.as_ref().and_then(|totals| totals.since(&earlier)) else { return };
        // A run is too short to scale: while the group waited for its turn, anything may have happened.
        if change.running < change.enabled || !builder.has_started(at) {
            return;
        }
        let count = |place: Option<usize>| change.values.get(place?).copied();
        self.trusts_cache_misses |= count(self.cache_misses) > Some(0);
        if let Some(count @ 1..) = count(self.smi) {
            builder.add_event(at, cpu, EventKind::Smis { count });
        }
        if task.tid != 0 {
            let counted = EventKind::Counted {
                instructions: count(self.instructions),
                cycles: count(self.cycles),
                cache_misses: count(self.cache_misses).filter(|_| self.trusts_cache_misses),
                page_faults: count(self.page_faults),
            };
            builder.add_event(at, cpu, counted);
        }
    }
}
