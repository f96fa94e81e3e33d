//! The plan's perf groups. A group's counts share their times enabled and running, so they go into
//! `Sample::readings` as one, and the plan declares them in place of channels.

use super::source::Host;
use crate::{
    base::units::Nanos,
    collect::{
        clock,
        counters::{groups::CpuCounters, reader::GroupReader},
    },
    sample::{Reading, Reason},
};

const SHORTEST_SUSPEND: Nanos = 200_000_000;

pub struct PerfGroups {
    pub counters: CpuCounters,
    /// The time that the machine has spent suspended, as last seen.
    suspended: Nanos,
    is_broken: bool,
}

impl PerfGroups {
    /// It cannot fail as a whole: each group that does not open keeps its own reason.
    pub fn new(host: &Host) -> Self {
        let counters = CpuCounters::open(host.perf, host.plan);
        Self { counters, suspended: clock::suspended(), is_broken: false }
    }

    /// The kernel reads a group on the group's own CPU. The planner puts none on a CPU that is hands-off.
    pub fn read(&mut self) -> Vec<Reading> {
        let suspended = clock::suspended();
        let mut readings = self.counters.read();
        // Counters lose their state in a suspend, and nothing in the read itself shows it.
        if suspended > self.suspended + SHORTEST_SUSPEND {
            readings.fill(Err(Reason::Reset));
        }
        self.suspended = self.suspended.max(suspended);
        // This also catches a CPU that went and came back within the interval, which no list of CPUs shows.
        self.is_broken = readings.iter().any(|reading| matches!(reading, Err(Reason::Offline | Reason::Reset)));
        readings
    }

    pub fn is_stale(&self) -> bool {
        self.is_broken || self.counters.readers.iter().flatten().any(GroupReader::nears_saturation)
    }
}
