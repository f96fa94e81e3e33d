//! Counters that belong to a whole package, such as its energy meter or its memory controllers, summed over the PMUs.

use super::source::Host;
use crate::{
    base::units::seconds,
    collect::{
        counters::reader::GroupReader,
        perf::{self, Mode, Target},
    },
    events::Encoding,
    machine::{CpuId, CpuSet},
    metrics::FULL_COVERAGE,
    sample::Reason,
};
use std::io;

/// One event, and what each of its counts adds to which of the sums.
#[derive(Clone)]
pub struct WeightedEvent {
    pub encoding: Encoding,
    pub sum: usize,
    pub weight: f64,
}

/// Events of one PMU that are read together, on the CPU that the PMU names for them.
pub struct GroupToOpen {
    pub cpu: CpuId,
    pub events: Vec<WeightedEvent>,
}

struct OpenedGroup {
    reader: GroupReader,
    events: Vec<WeightedEvent>,
}

/// Each sum per second, since the read before.
pub struct Rates<const SUMS: usize> {
    pub per_second: [f64; SUMS],
    /// Some events had to take turns on the counters.
    pub is_scaled: bool,
}

/// The counters of one place.
pub struct PackageCounters {
    /// The CPUs that a read interrupts.
    pub readers: CpuSet,
    groups: Result<Vec<OpenedGroup>, Reason>,
    /// They must be opened again: a CPU that counted for them went offline, or a counter is about to stop.
    pub is_broken: bool,
}

fn why_not_opened(host: &Host, error: &io::Error) -> Reason {
    match error.raw_os_error() {
        Some(libc::EMFILE | libc::ENFILE) => Reason::NoDescriptors,
        _ if perf::denial(error, host.root).is_some() => Reason::NoPermission,
        _ => Reason::Unreadable,
    }
}

impl PackageCounters {
    /// Opens the groups that count for `cpus`, unless that would disturb a CPU. A sum that lacks one of them would be a
    /// wrong number, so they open all or not at all.
    pub fn open(host: &Host, cpus: &CpuSet, groups: &[GroupToOpen]) -> Self {
        let own: Vec<_> = groups.iter().filter(|group| cpus.contains(group.cpu)).collect();
        let readers: CpuSet = own.iter().map(|group| group.cpu).collect();
        let open = |group: &&GroupToOpen| {
            let members: Vec<_> = group.events.iter().map(|event| &event.encoding).collect();
            match GroupReader::of_events(host.perf, Target::Cpu(group.cpu), &members, Mode::Counting) {
                Ok(reader) => Ok(OpenedGroup { reader, events: group.events.clone() }),
                Err(error) => Err(why_not_opened(host, &error)),
            }
        };
        let groups = match host.why_never_read(cpus, &readers) {
            Some(reason) => Err(reason),
            None if own.is_empty() => Err(Reason::Unreadable),
            None => own.iter().map(open).collect(),
        };
        Self { readers, groups, is_broken: false }
    }

    pub fn why_closed(&self) -> Option<Reason> {
        self.groups.as_ref().err().copied()
    }

    pub fn read<const SUMS: usize>(&mut self) -> Result<Rates<SUMS>, Reason> {
        let groups = self.groups.as_mut().map_err(|reason| *reason)?;
        // Each group is read even if one fails, so that all start the next interval together.
        let readings: Vec<_> = groups.iter_mut().map(|group| group.reader.read()).collect();
        self.is_broken =
            readings.contains(&Err(Reason::Offline)) || groups.iter().any(|group| group.reader.nears_saturation());
        let mut rates = Rates { per_second: [0.0; SUMS], is_scaled: false };
        for (group, reading) in groups.iter().zip(readings) {
            let counts = reading?;
            rates.is_scaled |= counts.coverage() < FULL_COVERAGE;
            for (index, event) in group.events.iter().enumerate() {
                let count = counts.scaled(index).ok_or(Reason::NotCounted)?;
                rates.per_second[event.sum] += event.weight * count / seconds(counts.enabled);
            }
        }
        Ok(rates)
    }
}
