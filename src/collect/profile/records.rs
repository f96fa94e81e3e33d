//! The records of a profile's rings. `perf_event_open(2)` gives their layouts.

use crate::{
    base::units::Nanos,
    collect::{
        perf::{call_chain::Addresses, ring::TaskId},
        symbols::mapping::{FileId, Mapping},
    },
};
use perf_event::SampleFlag;

/// What every event of a profile writes. The one that makes the shares may add its call chain.
pub const FIELDS: SampleFlag =
    SampleFlag::IP.union(SampleFlag::TID).union(SampleFlag::TIME).union(SampleFlag::ID).union(SampleFlag::PERIOD);

const LOST: u32 = 2;
const COMM: u32 = 3;
const EXIT: u32 = 4;
const THROTTLE: u32 = 5;
const FORK: u32 = 7;
const SAMPLE: u32 = 9;
const MMAP2: u32 = 10;
const CPU_MODE: u16 = 7;
const IN_KERNEL: u16 = 1;
const IN_USER: u16 = 2;
const BY_EXEC: u16 = 1 << 13;
/// The task, the time and the event's id end every record but a sample.
const TRAILER_BYTES: usize = 24;

#[derive(Debug, Clone, PartialEq)]
pub enum Happening {
    Sample { event: u64, weight: u64, addresses: Addresses },
    Mapped(Box<Mapping>),
    Named { name: String, by_exec: bool },
    Forked { parent: TaskId },
    Exited,
    Lost(u64),
    Throttled,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    pub time: Nanos,
    pub task: TaskId,
    pub happening: Happening,
}

struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (first, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*first)
    }

    fn u32(&mut self) -> Option<u32> {
        self.take().map(u32::from_ne_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.take().map(u64::from_ne_bytes)
    }

    fn task(&mut self) -> Option<TaskId> {
        Some(TaskId { pid: self.u32()?, tid: self.u32()? })
    }

    fn text(&self) -> &[u8] {
        self.0.split(|&byte| byte == 0).next().unwrap_or_default()
    }

    fn call_chain(&mut self) -> Option<Addresses> {
        let words: Option<Vec<u64>> = (0..self.u64()?).map(|_| self.u64()).collect();
        Some(Addresses::of_call_chain(words?.into_iter()))
    }

    fn sample(&mut self, mode: u16) -> Option<Record> {
        let (address, task, time, event, weight) = (self.u64()?, self.task()?, self.u64()?, self.u64()?, self.u64()?);
        let mut addresses = self.call_chain().unwrap_or_default();
        match mode {
            IN_KERNEL if addresses.kernel.is_empty() => addresses.kernel.push(address),
            IN_USER if addresses.user.is_empty() => addresses.user.push(address),
            IN_KERNEL | IN_USER => {}
            _ => addresses = Addresses::default(),
        }
        Some(Record { time, task, happening: Happening::Sample { event, weight, addresses } })
    }

    fn mapping(&mut self, seen_at: Nanos) -> Option<Mapping> {
        let (start, length, offset) = (self.u64()?, self.u64()?, self.u64()?);
        let file = FileId { device: libc::makedev(self.u32()?, self.u32()?), inode: self.u64()? };
        let _generation_and_flags = self.take::<16>()?;
        Some(Mapping {
            addresses: start..start.saturating_add(length),
            offset,
            file,
            path: Mapping::path_from(self.text()),
            seen_at,
        })
    }
}

/// `unix_offset` turns a record's time into a Unix time.
pub fn decode(kind: u32, misc: u16, bytes: &[u8], unix_offset: Nanos) -> Option<Record> {
    if kind == SAMPLE {
        return Fields(bytes).sample(misc & CPU_MODE);
    }
    let (body, trailer) = bytes.split_at(bytes.len().checked_sub(TRAILER_BYTES)?);
    let (mut body, mut trailer) = (Fields(body), Fields(trailer));
    let (mut task, time) = (trailer.task()?, trailer.u64()?);
    let happening = match kind {
        MMAP2 => {
            task = body.task()?;
            Happening::Mapped(body.mapping(time.wrapping_add(unix_offset))?.into())
        }
        COMM => {
            task = body.task()?;
            Happening::Named { name: String::from_utf8_lossy(body.text()).into(), by_exec: misc & BY_EXEC != 0 }
        }
        FORK | EXIT => {
            let (pids, tids) = (body.task()?, body.task()?);
            // The record has the two processes, and then the two threads.
            task = TaskId { pid: pids.pid, tid: tids.pid };
            if kind == EXIT {
                Happening::Exited
            } else {
                Happening::Forked { parent: TaskId { pid: pids.tid, tid: tids.tid } }
            }
        }
        LOST => Happening::Lost(body.u64().and(body.u64())?),
        THROTTLE => Happening::Throttled,
        _ => return None,
    };
    Some(Record { time, task, happening })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::collect::perf::call_chain::{KERNEL_CONTEXT, USER_CONTEXT};

    fn addresses(mode: u16, chain: &[u64]) -> (Vec<u64>, Vec<u64>) {
        let words = [0x50, 7 | 8 << 32, 1000, 1, 99].iter().chain(chain);
        let record = decode(SAMPLE, mode, &Vec::from_iter(words.flat_map(|word| word.to_ne_bytes())), 0).unwrap();
        assert_eq!((record.task, record.time), (TaskId { pid: 7, tid: 8 }, 1000));
        let Happening::Sample { event: 1, weight: 99, addresses } = record.happening else { panic!() };
        (addresses.kernel, addresses.user)
    }

    #[test]
    fn a_return_address_is_moved_into_its_call() {
        let chain = [6, KERNEL_CONTEXT, 0x50, 0x60, USER_CONTEXT, 0x10, 0x20];
        assert_eq!(addresses(IN_KERNEL, &chain), (vec![0x50, 0x5f], vec![0x10, 0x1f]));
    }

    #[test]
    fn a_user_stack_cannot_pose_as_the_kernels() {
        assert_eq!(addresses(IN_USER, &[4, USER_CONTEXT, 0x50, KERNEL_CONTEXT, 0x60]), (vec![], vec![0x50]));
    }

    #[test]
    fn without_a_chain_the_mode_says_whose_address_it_is() {
        const IN_GUEST: u16 = 4;
        assert_eq!(addresses(IN_KERNEL, &[]), (vec![0x50], vec![]));
        assert_eq!(addresses(IN_USER, &[]), (vec![], vec![0x50]));
        assert_eq!(addresses(IN_GUEST, &[]), (vec![], vec![]));
    }
}
