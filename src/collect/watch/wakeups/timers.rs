//! Follows high-resolution timers from their start to their expiry, to learn when the thread that one wakes was due.

use crate::{
    base::units::Nanos,
    machine::CpuId,
    sample::{Pid, trace::Waker},
};
use nix::time::{ClockId, clock_gettime};
use std::{collections::HashMap, time::Duration};

/// A timer that is cancelled stays until its address is used again.
const MOST_TIMERS: usize = 65_536;

/// What a CPU was running when it passed a tracepoint.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Running {
    pub tid: Pid,
    pub in_hardirq: bool,
    pub in_softirq: bool,
}

#[derive(Debug, Clone, Copy)]
struct Timer {
    owner: Pid,
    started: Nanos,
    /// On the timer's own clock.
    expiry: Nanos,
}

/// A timer whose function is running.
struct Firing {
    owner: Pid,
    due: Nanos,
    running: Running,
}

/// How far the clocks that a timer can follow are ahead of ours.
#[derive(Debug, Clone, Copy, Default)]
pub struct ClockOffsets {
    pub realtime: Nanos,
    pub boottime: Nanos,
    pub tai: Nanos,
}

impl ClockOffsets {
    pub fn read() -> Self {
        let now = |clock| clock_gettime(clock).map_or(0, |time| Duration::from(time).as_nanos() as Nanos);
        let offset = |clock| {
            let before = now(ClockId::CLOCK_MONOTONIC);
            let other = now(clock);
            let after = now(ClockId::CLOCK_MONOTONIC);
            (after - before, other.saturating_sub(before.midpoint(after)))
        };
        // We may be interrupted between the reads, so the quickest of three tries counts.
        let best = |clock| offset(clock).min(offset(clock)).min(offset(clock)).1;
        Self {
            realtime: best(ClockId::CLOCK_REALTIME),
            boottime: best(ClockId::CLOCK_BOOTTIME),
            tai: best(ClockId::CLOCK_TAI),
        }
    }

    /// The offset of the clock that read `theirs` a moment before ours read `ours`.
    fn of_clock(self, theirs: Nanos, ours: Nanos) -> Nanos {
        let rough = theirs.saturating_sub(ours);
        let offsets = [0, self.boottime, self.realtime, self.tai];
        offsets.into_iter().min_by_key(|offset| offset.abs_diff(rough)).unwrap_or(0)
    }
}

#[derive(Default)]
pub struct Timers {
    pub offsets: ClockOffsets,
    /// By their address in the kernel.
    armed: HashMap<u64, Timer>,
    /// The timer that each thread started last.
    latest: HashMap<Pid, u64>,
    firing: HashMap<CpuId, Firing>,
}

impl Timers {
    pub fn start(&mut self, at: Nanos, running: Running, address: u64, expiry: Nanos) {
        if self.armed.len().max(self.latest.len()) >= MOST_TIMERS {
            self.armed.retain(|_, timer| at.saturating_sub(timer.started) < crate::base::units::SECOND);
            self.latest.clear();
        }
        // One that an interrupt starts does not belong to the task that it broke into.
        if running.in_hardirq || running.in_softirq {
            self.armed.remove(&address);
            return;
        }
        self.armed.insert(address, Timer { owner: running.tid, started: at, expiry });
        self.latest.insert(running.tid, address);
    }

    /// `now` is the time on the timer's own clock.
    pub fn expire(&mut self, at: Nanos, cpu: CpuId, running: Running, address: u64, now: Nanos) {
        let Some(timer) = self.armed.remove(&address) else { return self.end_firing(cpu) };
        // A thread that asks for a time in the past has overrun, which is not the kernel's delay.
        let due = timer.expiry.saturating_sub(self.offsets.of_clock(now, at)).max(timer.started);
        self.firing.insert(cpu, Firing { owner: timer.owner, due, running });
    }

    pub fn end_firing(&mut self, cpu: CpuId) {
        self.firing.remove(&cpu);
    }

    /// The waker of a thread, if that is its own timer.
    pub fn waker_of(&mut self, at: Nanos, cpu: CpuId, running: Running, tid: Pid) -> Option<Waker> {
        let firing = self.firing.get(&cpu).filter(|firing| firing.owner == tid && firing.running == running)?;
        let delay = at.saturating_sub(firing.due);
        self.end_firing(cpu);
        Some(if running.in_hardirq { Waker::Timer { delay } } else { Waker::SoftTimer { delay, thread: None } })
    }

    /// The time until the timer that a thread has just started expires. Until then its clock is not known, so of
    /// two clocks that are close, this takes the one that gives the later time.
    pub fn due_in(&mut self, at: Nanos, tid: Pid) -> Option<Nanos> {
        let timer = self.armed.get(&self.latest.remove(&tid)?).filter(|timer| timer.owner == tid)?;
        Some(timer.expiry.checked_sub(self.offsets.realtime).unwrap_or(timer.expiry).saturating_sub(at))
    }

    /// After a loss of records, an address may have been used again.
    pub fn forget(&mut self) {
        *self = Self { offsets: self.offsets, ..Self::default() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WALL: Nanos = 1 << 60;
    const LOOP: Running = Running { tid: 7, in_hardirq: false, in_softirq: false };
    const INTERRUPT: Running = Running { tid: 0, in_hardirq: true, in_softirq: false };

    fn started(expiry: Nanos) -> Timers {
        let offsets = ClockOffsets { realtime: WALL, boottime: 0, tai: WALL + 37_000 };
        let mut timers = Timers { offsets, ..Timers::default() };
        timers.start(1000, LOOP, 0xabc, expiry);
        timers
    }

    #[test]
    fn a_timer_is_late_from_its_expiry_on_any_clock_and_any_cpu() {
        for offset in [0, WALL, WALL + 37_000] {
            let mut timers = started(offset + 5000);
            assert!(timers.due_in(1100, 7) >= Some(3900));
            timers.expire(5300, 0, INTERRUPT, 0xabc, offset + 5200);
            assert_eq!(timers.waker_of(5400, 0, INTERRUPT, 7), Some(Waker::Timer { delay: 400 }));
            assert_eq!(timers.waker_of(9000, 0, INTERRUPT, 7), None);
        }
    }

    #[test]
    fn a_timer_explains_only_its_owners_waking_from_within_it() {
        let mut timers = started(500);
        timers.expire(1200, 0, INTERRUPT, 0xabc, 1190);
        assert_eq!(timers.waker_of(1300, 0, INTERRUPT, 8), None);
        assert_eq!(timers.waker_of(1300, 1, INTERRUPT, 7), None);
        assert_eq!(timers.waker_of(1300, 0, Running { tid: 9, ..LOOP }, 7), None);
        // It was started after its expiry.
        assert_eq!(timers.waker_of(1300, 0, INTERRUPT, 7), Some(Waker::Timer { delay: 300 }));
    }
}
