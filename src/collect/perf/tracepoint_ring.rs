//! Some tracepoints of one CPU, which all write into one ring.

use super::{
    Target, builder,
    closer::Hold,
    ring::{Ring, Stamp},
    user_state::UserState,
    with_stamp,
};
use crate::{events::Encoding, machine::CpuId};
use nix::errno::Errno;
use perf_event::{Counter, SampleFlag};
use std::{ffi::CString, io, os::fd::AsRawFd};

const PERF_TYPE_TRACEPOINT: u32 = 2;
/// Its number includes the size of a pointer.
const PERF_EVENT_IOC_SET_FILTER: u32 = 0x4000_2406 | (size_of::<usize>() as u32) << 16;
/// Enough to reach from the scheduler up to a page fault. Each frame costs the watched CPU time.
const DEEPEST_STACK: u16 = 12;
const DEEPEST_WHOLE_STACK: u16 = 64;
/// The user's first three arguments of a system call, its stack pointer and its instruction pointer, by their numbers
/// in the kernel's perf_regs.h.
const CALL_REGISTERS: Option<[u32; 5]> = if cfg!(target_arch = "x86_64") {
    Some([5, 4, 3, 7, 8])
} else if cfg!(target_arch = "aarch64") {
    Some([0, 1, 2, 31, 32])
} else {
    None
};
const PERF_SAMPLE_REGS_ABI_64: u64 = 2;

#[derive(Debug, Clone, Default)]
pub struct Subscription {
    pub id: u16,
    /// In the syntax of tracefs. The kernel writes only the records that pass it.
    pub filter: Option<String>,
    /// The kernel's stack, and the user's registers.
    pub with_stack: bool,
    /// The kernel's stack alone, far deeper.
    pub with_whole_stack: bool,
    pub with_user_state: bool,
}

impl Subscription {
    fn open(&self, cpu: CpuId, stamp: Stamp) -> io::Result<(Counter, Hold)> {
        let config = [self.id.into(), 0, 0, 0];
        let encoding = Encoding { type_id: PERF_TYPE_TRACEPOINT, config, ..Encoding::default() };
        let mut builder = builder(Target::Cpu(cpu), &encoding);
        with_stamp(&mut builder, stamp).sample(SampleFlag::RAW).sample_period(1).enabled(true);
        if self.with_stack {
            builder.sample(SampleFlag::CALLCHAIN).exclude_callchain_user(true).sample_max_stack(DEEPEST_STACK);
            if let Some(registers) = CALL_REGISTERS {
                builder.sample(SampleFlag::REGS_USER).sample_regs_user(registers.iter().map(|own| 1 << own).sum());
            }
        }
        if self.with_whole_stack {
            builder.sample(SampleFlag::CALLCHAIN).exclude_callchain_user(true).sample_max_stack(DEEPEST_WHOLE_STACK);
        }
        if self.with_user_state {
            UserState::request(&mut builder);
        }
        // Declared first, so that after a failure it is dropped last.
        let hold = Hold::new();
        let counter = builder.build()?;
        hold.add(&counter);
        // An event without a ring writes nothing, so no record gets past the filter.
        if let Some(filter) = self.filter.as_deref().map(CString::new).transpose()? {
            // SAFETY: the descriptor is an open perf event, and this request reads a string that ends in NUL.
            Errno::result(unsafe {
                libc::ioctl(counter.as_raw_fd(), PERF_EVENT_IOC_SET_FILTER as _, filter.as_ptr())
            })?;
        }
        Ok((counter, hold))
    }
}

pub fn open(cpu: CpuId, subscriptions: &[Subscription], stamp: Stamp, ring_bytes: usize) -> io::Result<Ring> {
    let (first, others) = subscriptions.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let (counter, hold) = first.open(cpu, stamp)?;
    let mut ring = Ring::map_held(hold, counter, ring_bytes, stamp)?;
    for subscription in others {
        let (counter, hold) = subscription.open(cpu, stamp)?;
        ring.add(counter, hold)?;
    }
    Ok(ring)
}

/// What a thread's registers held when it entered the kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct UserRegisters {
    /// `None` for a 32-bit program, which may pass them in other registers.
    pub arguments: Option<[u64; 3]>,
    pub stack_pointer: u64,
    pub instruction_pointer: u64,
}

impl UserRegisters {
    /// The ABI comes first, and then the registers in the order of their numbers. A kernel thread has none.
    fn parse(bytes: &[u8]) -> Option<Self> {
        let numbers = CALL_REGISTERS?;
        let words: &[[u8; 8]; 6] = bytes.as_chunks().0.first_chunk()?;
        let [abi, values @ ..] = words.map(u64::from_ne_bytes);
        let value_of = |number| values[numbers.iter().filter(|&&other| other < number).count()];
        let [arguments @ .., stack_pointer, instruction_pointer] = numbers.map(value_of);
        let arguments = (abi == PERF_SAMPLE_REGS_ABI_64).then_some(arguments);
        Some(Self { arguments, stack_pointer, instruction_pointer })
    }
}

/// What follows the stamp in a tracepoint's sample.
pub struct TracepointSample<'a> {
    /// Return addresses, innermost first, of 8 bytes each.
    pub stack: &'a [u8],
    pub record: &'a [u8],
    pub registers: Option<UserRegisters>,
    /// All that follows the record, for `UserState`.
    pub rest: &'a [u8],
}

impl<'a> TracepointSample<'a> {
    pub fn parse(body: &'a [u8]) -> Option<Self> {
        // The record follows its own length. If that does not fill the body, it lies between a stack and registers.
        let (length, rest) = body.split_first_chunk()?;
        if u32::from_ne_bytes(*length) as usize == rest.len() {
            return Some(Self { stack: &[], record: rest, registers: None, rest: &[] });
        }
        let (frames, rest) = body.split_first_chunk()?;
        let (stack, rest) = rest.split_at_checked((u64::from_ne_bytes(*frames) as usize).checked_mul(8)?)?;
        let (length, rest) = rest.split_first_chunk()?;
        let (record, rest) = rest.split_at_checked(u32::from_ne_bytes(*length) as usize)?;
        Some(Self { stack, record, registers: UserRegisters::parse(rest), rest })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_registers_follow_the_stack_and_the_record() {
        let words = |words: &[u64]| Vec::from_iter(words.iter().flat_map(|word| word.to_ne_bytes()));
        let body =
            |registers: &[u64]| [&words(&[1, 0xff]), &4u32.to_ne_bytes()[..], b"abcd", &words(registers)].concat();
        let of_user = body(&[2, 10, 11, 12, 13, 14]);
        let sample = TracepointSample::parse(&of_user).unwrap();
        // On x86-64, rdx comes before rsi and rdi.
        let arguments = Some(if cfg!(target_arch = "x86_64") { [12, 11, 10] } else { [10, 11, 12] });
        assert_eq!((sample.stack.len(), sample.record), (8, &b"abcd"[..]));
        assert_eq!(sample.registers, Some(UserRegisters { arguments, stack_pointer: 13, instruction_pointer: 14 }));
        assert_eq!(TracepointSample::parse(&body(&[0])).unwrap().registers, None);
    }
}
