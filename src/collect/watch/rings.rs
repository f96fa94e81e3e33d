//! The ring buffers of a watch, and those among them that take each switch, and each task's birth, name and exit.

use crate::{
    base::units::Nanos,
    collect::perf::{
        Target, builder, dummy,
        ring::{Ring, RingRecord},
        ring_size::RingScale,
        with_timed_records,
    },
    events::Modes,
    machine::{CpuId, CpuSet},
};
use std::io;

/// Half of this is 32,768 switches: a tenth of a second of a storm, and one wake-up interrupt for each.
pub const LARGEST_RING: usize = 4 << 20;
const ALL_RINGS: usize = 32 << 20;
/// Within the locked-memory allowance that every user has for each CPU.
pub const SMALL_RING: usize = 128 << 10;

/// The size of each ring, if this many CPUs have one.
pub fn ring_bytes(cpus: usize) -> usize {
    (ALL_RINGS / cpus.max(1).next_power_of_two()).clamp(SMALL_RING, LARGEST_RING)
}

/// Which of a CPU's rings a record is from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Switches,
    /// A task is named on the CPU where it forks or execs, which is seldom the watched one.
    Names,
    Wakeups,
    Handlers,
    Counters,
    /// Not the kernel's, but the log that a probe writes.
    Probe,
    Stacks,
    IdleStates,
    /// These two are of CPUs that are not watched, and come and go with the workload's dependencies.
    RemoteSwitches,
    /// The wakings, moves and switches of some tasks.
    RemoteTasks,
}

pub struct TimedRecord {
    pub at: Nanos,
    pub cpu: CpuId,
    pub source: Source,
    pub record: RingRecord,
}

/// `R` is a ring, or a reference to one that a group of counters owns.
pub struct CpuRing<R = Ring> {
    pub cpu: CpuId,
    pub source: Source,
    pub ring: R,
}

impl CpuRing {
    pub fn as_mut(&mut self) -> CpuRing<&mut Ring> {
        CpuRing { cpu: self.cpu, source: self.source, ring: &mut self.ring }
    }
}

pub fn open_ring(cpu: CpuId, with_switches: bool, size: usize) -> io::Result<Ring> {
    let mut builder = builder(Target::Cpu(cpu), &dummy(Modes::All));
    let counter =
        with_timed_records(&mut builder).context_switch(with_switches).comm(true).task(true).enabled(true).build()?;
    Ring::map(counter, size)
}

/// The watched CPUs come first. They are drained in this order, so that a name is never later than its switch.
pub fn of_switches(watched: &CpuSet, housekeeping: &CpuSet, scale: RingScale) -> io::Result<Vec<CpuRing>> {
    let size = scale.of(ring_bytes(watched.len()));
    let mut rings = Vec::new();
    for cpu in watched.iter() {
        rings.push(CpuRing { cpu, source: Source::Switches, ring: open_ring(cpu, true, size)? });
    }
    for cpu in housekeeping.iter() {
        // Without this ring, a name is looked up in /proc instead.
        if let Ok(ring) = open_ring(cpu, false, scale.of(SMALL_RING)) {
            rings.push(CpuRing { cpu, source: Source::Names, ring });
        }
    }
    Ok(rings)
}

pub fn drain<'a>(rings: impl Iterator<Item = CpuRing<&'a mut Ring>>, records: &mut Vec<TimedRecord>) {
    for CpuRing { cpu, source, ring } in rings {
        ring.drain(|at, record| records.push(TimedRecord { at, cpu, source, record }));
    }
}
