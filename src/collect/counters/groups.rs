//! The groups of a plan, open on whole CPUs.

use super::reader::GroupReader;
use crate::{
    collect::perf::{
        Mode, Perf, Target,
        peers::Role,
        ring_size::{RingScale, is_out_of_locked_memory, shrink_to_fit},
    },
    sample::{Group, Plan, Reading, Reason},
};

#[derive(Default)]
pub struct CpuCounters {
    /// One open group, or why it did not open, for each of a plan's placements.
    pub readers: Vec<Result<GroupReader, Reason>>,
}

impl CpuCounters {
    pub fn open(perf: &dyn Perf, plan: &Plan) -> Self {
        Self::open_sampling(perf, plan, None)
    }

    /// With `ring_bytes`, a group that counts context switches also writes its counts to a ring at each.
    pub fn open_sampling(perf: &dyn Perf, plan: &Plan, ring_bytes: Option<usize>) -> Self {
        if plan.subject.counts_cpus() && plan.groups.iter().any(Group::uses_hardware) {
            perf.announce(Role::CountsCpus);
        }
        let open = |scale: RingScale| Self::open_with_rings(perf, plan, ring_bytes.map(|bytes| scale.of(bytes)));
        let mut counters = shrink_to_fit(ring_bytes.unwrap_or(0), open, Self::lack_locked_memory);
        // Opening takes a while on a large machine; one pass of reads gives every CPU the same start.
        counters.read();
        counters
    }

    pub fn lack_locked_memory(&self) -> bool {
        self.readers.iter().any(|opened| matches!(opened, Err(Reason::NoLockedMemory)))
    }

    fn open_with_rings(perf: &dyn Perf, plan: &Plan, ring_bytes: Option<usize>) -> Self {
        let mut counters = Self::default();
        for (_, group, cpu) in plan.placements() {
            let counts_switches = group.kind.is_some() && group.position("context_switches").is_some();
            let mode = match ring_bytes {
                Some(ring_bytes) if counts_switches => Mode::SamplingSwitches { ring_bytes },
                _ => Mode::Counting,
            };
            let opened = GroupReader::open(perf, Target::Cpu(cpu), group, mode);
            counters.readers.push(opened.map_err(|error| match error.raw_os_error() {
                Some(libc::ENODEV | libc::ENOENT) => Reason::Offline,
                Some(libc::EMFILE | libc::ENFILE) => Reason::NoDescriptors,
                _ if is_out_of_locked_memory(&error) => Reason::NoLockedMemory,
                _ => Reason::Unreadable,
            }));
        }
        counters
    }

    pub fn read(&mut self) -> Vec<Reading> {
        let read = |opened: &mut Result<GroupReader, Reason>| match opened {
            Ok(group) => group.read(),
            Err(reason) => Err(*reason),
        };
        self.readers.iter_mut().map(read).collect()
    }
}
