//! The ring buffers into which the kernel writes each switch, and each task's birth, name and exit.

use crate::{
    base::units::Nanos,
    collect::{
        perf::{Target, builder, dummy, with_timed_records},
        ring::{Ring, RingRecord},
        ring_size::RingScale,
    },
    events::Modes,
    machine::{CpuId, CpuSet},
};
use std::{io, os::fd::BorrowedFd};

/// Half of this is 32,768 switches: a tenth of a second of a storm, and one wake-up interrupt for each.
pub const LARGEST_RING: usize = 4 << 20;
const ALL_RINGS: usize = 32 << 20;
/// Within the locked-memory allowance that every user has for each CPU.
const SMALL_RING: usize = 128 << 10;

/// The size of each ring, if this many CPUs have one.
pub fn ring_bytes(cpus: usize) -> usize {
    (ALL_RINGS / cpus.max(1).next_power_of_two()).clamp(SMALL_RING, LARGEST_RING)
}

/// Which of a CPU's rings a record is from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Switches,
    Wakeups,
    Handlers,
    Counters,
}

pub struct TimedRecord {
    pub at: Nanos,
    pub cpu: CpuId,
    pub source: Source,
    pub record: RingRecord,
}

struct CpuRing {
    cpu: CpuId,
    ring: Ring,
}

fn open_ring(cpu: CpuId, with_switches: bool, size: usize) -> io::Result<Ring> {
    let mut builder = builder(Target::Cpu(cpu), &dummy(Modes::All));
    let counter =
        with_timed_records(&mut builder).context_switch(with_switches).comm(true).task(true).enabled(true).build()?;
    Ring::map(counter, size)
}

pub struct Rings {
    watched: Vec<CpuRing>,
    /// A task is named on the CPU where it forks or execs, which is seldom the watched one.
    housekeeping: Vec<CpuRing>,
}

impl Rings {
    pub fn open(watched: &CpuSet, housekeeping: &CpuSet, scale: RingScale) -> io::Result<Self> {
        let size = ring_bytes(watched.len());
        let mut rings = Self { watched: Vec::new(), housekeeping: Vec::new() };
        for cpu in watched.iter() {
            rings.watched.push(CpuRing { cpu, ring: open_ring(cpu, true, scale.of(size))? });
        }
        for cpu in housekeeping.iter() {
            // Without this ring, a name is looked up in /proc instead.
            if let Ok(ring) = open_ring(cpu, false, scale.of(SMALL_RING)) {
                rings.housekeeping.push(CpuRing { cpu, ring });
            }
        }
        Ok(rings)
    }

    pub fn fds(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.watched.iter().chain(&self.housekeeping).map(|own| own.ring.fd())
    }

    pub fn wakeups(&self, cpu: CpuId) -> u64 {
        self.watched.iter().find(|own| own.cpu == cpu).map_or(0, |own| own.ring.wakeups())
    }

    /// The watched CPUs are drained first, so that a name is never later than its switch.
    pub fn drain(&mut self, records: &mut Vec<TimedRecord>) {
        let source = Source::Switches;
        for CpuRing { cpu, ring } in &mut self.watched {
            ring.drain(|at, record| records.push(TimedRecord { at, cpu: *cpu, source, record }));
        }
        for CpuRing { cpu, ring } in &mut self.housekeeping {
            ring.drain(|at, record| {
                // No switch is lost with these records.
                if !matches!(record, RingRecord::Lost(_)) {
                    records.push(TimedRecord { at, cpu: *cpu, source, record });
                }
            });
        }
    }
}
