//! A perf ring buffer and the records that pmctop reads from it. Draining one does not interrupt its CPU.

use super::{closer::Hold, ring_size::name_locked_memory};
use crate::{
    base::units::Nanos,
    sample::{Pid, trace::Departure},
};
use nix::{
    errno::Errno,
    unistd::{SysconfVar, sysconf},
};
use perf_event::{Counter, Sampler};
use std::{
    io,
    os::fd::{AsRawFd, BorrowedFd},
};

// Record types and flags: PERF_RECORD_* in the kernel's perf_event.h.
const LOST: u32 = 2;
const COMM: u32 = 3;
const EXIT: u32 = 4;
const FORK: u32 = 7;
const SAMPLE: u32 = 9;
const SWITCH_CPU_WIDE: u32 = 15;
const SWITCH_OUT: u16 = 1 << 13;
const SWITCH_OUT_PREEMPT: u16 = 1 << 14;
const PERF_EVENT_IOC_PERIOD: u32 = 0x4008_2404;
const PERF_EVENT_IOC_SET_OUTPUT: u32 = 0x2405;
const HEADER_BYTES: usize = 8;
/// No record of ours is longer, so a ring with less room may have dropped one.
const LARGEST_RECORD: usize = 1024;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TaskId {
    pub pid: Pid,
    pub tid: Pid,
}

/// What every record of a ring is stamped with.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Stamp {
    #[default]
    TaskAndTime,
    /// A tracepoint's record has the thread's id anyway, and looking up the task costs the watched CPU time.
    Time,
}

#[derive(Debug, Clone, PartialEq)]
pub enum RingRecord {
    Switch {
        from: TaskId,
        to: TaskId,
        departure: Departure,
    },
    Renamed {
        task: TaskId,
        name: String,
    },
    Forked {
        child: TaskId,
        parent: TaskId,
    },
    Exited(TaskId),
    Lost(u64),
    /// What follows a sample's task and time.
    Sample {
        task: TaskId,
        body: Vec<u8>,
    },
    /// What follows the time of a sample that names no task.
    AnonymousSample(Vec<u8>),
}

pub struct Ring {
    sampler: Sampler,
    size: usize,
    decoder: Decoder,
    consumed: u64,
    /// The other events that write here, for as long as they are open.
    redirected: Vec<Counter>,
    holds: Vec<Hold>,
}

#[derive(Debug, Default)]
pub struct Decoder {
    stamp: Stamp,
    /// The task whose switch-in record would only repeat the switch-out before it.
    expected: Option<Pid>,
    /// A loss has been reported from a full ring, ahead of the kernel's own record of it.
    loss_reported: bool,
    latest: Nanos,
}

fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    bytes.get(offset..)?.first_chunk().copied().map(u32::from_ne_bytes)
}

fn u64_at(bytes: &[u8], offset: usize) -> Option<u64> {
    bytes.get(offset..)?.first_chunk().copied().map(u64::from_ne_bytes)
}

fn task(bytes: &[u8], pid_offset: usize, tid_offset: usize) -> Option<TaskId> {
    Some(TaskId { pid: u32_at(bytes, pid_offset)?, tid: u32_at(bytes, tid_offset)? })
}

impl Decoder {
    pub fn decode(&mut self, kind: u32, misc: u16, bytes: &[u8]) -> Option<(Nanos, RingRecord)> {
        // The stamp starts a sample, and ends any other record.
        let stamp_bytes = if self.stamp == Stamp::Time { 8 } else { 16 };
        let stamp_at = if kind == SAMPLE { 0 } else { bytes.len().checked_sub(stamp_bytes)? };
        let own = task(bytes, stamp_at, stamp_at + 4).filter(|_| self.stamp == Stamp::TaskAndTime);
        let time = u64_at(bytes, stamp_at + stamp_bytes - 8)?;
        // An interrupt can write its record between another record's clock read and its write.
        self.latest = self.latest.max(time);
        let record = match kind {
            SWITCH_CPU_WIDE if misc & SWITCH_OUT != 0 => {
                let to = task(bytes, 0, 4)?;
                let preempted = misc & SWITCH_OUT_PREEMPT != 0;
                self.expected = Some(to.tid);
                RingRecord::Switch {
                    from: own?,
                    to,
                    departure: if preempted { Departure::Preempted } else { Departure::Blocked },
                }
            }
            SWITCH_CPU_WIDE if self.expected.take() == Some(own?.tid) => return None,
            SWITCH_CPU_WIDE => {
                RingRecord::Switch { from: task(bytes, 0, 4)?, to: own?, departure: Departure::Unrecorded }
            }
            COMM => {
                let name = bytes.get(8..stamp_at)?.split(|&byte| byte == 0).next()?;
                RingRecord::Renamed { task: task(bytes, 0, 4)?, name: String::from_utf8_lossy(name).into_owned() }
            }
            FORK => RingRecord::Forked { child: task(bytes, 0, 8)?, parent: task(bytes, 4, 12)? },
            EXIT => RingRecord::Exited(task(bytes, 0, 8)?),
            LOST => {
                self.expected = None;
                let already_reported = u64::from(std::mem::take(&mut self.loss_reported));
                RingRecord::Lost(u64_at(bytes, 8)?.saturating_sub(already_reported))
            }
            SAMPLE => match (own, bytes[stamp_bytes..].to_vec()) {
                (Some(task), body) => RingRecord::Sample { task, body },
                (None, body) => RingRecord::AnonymousSample(body),
            },
            _ => return None,
        };
        Some((self.latest, record))
    }
}

impl Ring {
    /// `size` is a power of two. The kernel wakes a poller each time that half of it has been written.
    pub fn map(counter: Counter, size: usize) -> io::Result<Self> {
        Self::map_held(Hold::of(&counter), counter, size, Stamp::TaskAndTime)
    }

    /// The same for an event that has a hold already. The ring keeps it, because its release would disable the event.
    pub fn map_held(hold: Hold, counter: Counter, size: usize, stamp: Stamp) -> io::Result<Self> {
        let sampler = counter.sampled(size).map_err(name_locked_memory)?;
        // A ring is at least one page, which is 64 KiB on some Arm kernels.
        let page = sysconf(SysconfVar::PAGE_SIZE).ok().flatten().unwrap_or(0) as usize;
        let size = size.max(page);
        let decoder = Decoder { stamp, ..Decoder::default() };
        Ok(Self { sampler, size, decoder, consumed: 0, redirected: Vec::new(), holds: vec![hold] })
    }

    /// Has another event of the same CPU write here too.
    pub fn add(&mut self, counter: Counter, hold: Hold) -> io::Result<()> {
        let shared = self.share_with(&counter);
        self.holds.push(hold);
        self.redirected.push(counter);
        shared
    }

    /// The same for an event that its owner keeps, and may close while the ring is still read.
    pub fn share_with(&self, counter: &Counter) -> io::Result<()> {
        let (event, ring) = (counter.as_raw_fd(), self.sampler.as_raw_fd());
        // SAFETY: both descriptors are open perf events, and this request takes a descriptor by value.
        Errno::result(unsafe { libc::ioctl(event, PERF_EVENT_IOC_SET_OUTPUT as _, ring) })?;
        Ok(())
    }

    /// Closes the events that `add` was given.
    pub fn close_added(&mut self) {
        self.redirected.clear();
        self.holds.truncate(1);
    }

    /// Has its own event write a sample for each so many counts.
    pub fn set_period(&mut self, period: u64) -> io::Result<()> {
        // SAFETY: the descriptor is an open perf event, and this request reads one u64.
        Errno::result(unsafe { libc::ioctl(self.sampler.as_raw_fd(), PERF_EVENT_IOC_PERIOD as _, &period) })?;
        Ok(())
    }

    pub fn enable(&mut self) -> io::Result<()> {
        self.sampler.enable()
    }

    pub fn disable(&mut self) -> io::Result<()> {
        self.sampler.disable()
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        // SAFETY: the sampler keeps the descriptor open for as long as `self` is borrowed.
        unsafe { BorrowedFd::borrow_raw(self.sampler.as_raw_fd()) }
    }

    /// Each wake-up is an interrupt on the ring's CPU.
    pub fn wakeups(&self) -> u64 {
        self.consumed / (self.size as u64 / 2)
    }

    /// Gives each record's type, flags and contents. Returns whether the ring was full, and so may have dropped some:
    /// the kernel reports a loss only with the next record, and a CPU that goes quiet writes none.
    pub fn drain_undecoded(&mut self, mut take: impl FnMut(u32, u16, &[u8])) -> bool {
        let mut drained = 0;
        while drained < self.size
            && let Some(record) = self.sampler.next_record()
        {
            drained += HEADER_BYTES + record.len();
            take(record.ty(), record.misc(), &record.to_contiguous());
        }
        self.consumed += drained as u64;
        drained + LARGEST_RECORD > self.size
    }

    pub fn drain(&mut self, mut take: impl FnMut(Nanos, RingRecord)) {
        let mut decoder = std::mem::take(&mut self.decoder);
        let was_full = self.drain_undecoded(|kind, misc, bytes| {
            if let Some((time, decoded)) = decoder.decode(kind, misc, bytes) {
                take(time, decoded);
            }
        });
        self.decoder = decoder;
        if was_full {
            self.decoder.loss_reported = true;
            take(self.decoder.latest, RingRecord::Lost(1));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ring_without_tasks_gives_its_samples_and_losses_with_their_times() {
        let mut decoder = Decoder { stamp: Stamp::Time, ..Decoder::default() };
        let mut decode = |kind, words: &[u64]| {
            decoder.decode(kind, 0, &Vec::from_iter(words.iter().flat_map(|word| word.to_ne_bytes())))
        };
        assert_eq!(decode(SAMPLE, &[50, 7]), Some((50, RingRecord::AnonymousSample(7u64.to_ne_bytes().into()))));
        assert_eq!(decode(LOST, &[1, 12, 60]), Some((60, RingRecord::Lost(12))));
    }
}
