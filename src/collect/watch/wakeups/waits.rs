//! Tells from a thread's kernel stack and its registers what it is about to wait for.

use crate::{
    collect::{perf::tracepoint_ring::UserRegisters, system::kallsyms::Symbols},
    sample::trace::{Wait, WaitCall},
};
use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

/// In the mutexes of glibc, Rust and Go, a futex that holds this is taken and has waiters.
const CONTENDED: u32 = 2;
/// glibc's robust mutexes and musl's mutexes set this bit instead, beside their owner or their state.
const HAS_WAITERS: u32 = 1 << 31;
const LARGEST_TID: u32 = 1 << 22;
/// A futex this close to the stack pointer is the waiter's own, as in musl's condition variables, and so is no lock.
const OWN_FRAMES: u64 = 256;
const MOST_STACKS: usize = 4096;
/// Parts of the names of the functions through which every wait goes.
const PLUMBING: [&str; 3] = ["schedule", "trace_", "__traceiter"];

#[derive(Debug, Clone, PartialEq)]
pub struct WaitSite {
    pub wait: Wait,
    /// Empty if it is unknown.
    pub function: Arc<str>,
}

/// `functions` are innermost first.
fn classify(functions: &[&str]) -> WaitSite {
    let has = |part: &str| functions.iter().any(|name| name.contains(part));
    let wait = if has("_fault") || has("do_swap_page") {
        Wait::PageFault
    } else if has("io_schedule") {
        Wait::Io
    } else if has("futex_lock_pi") {
        Wait::PiFutex
    } else if has("futex") {
        Wait::Futex
    } else if has("nanosleep") {
        Wait::Clock
    } else {
        Wait::Other
    };
    let function = functions.iter().find(|name| !PLUMBING.iter().any(|part| name.contains(part)));
    WaitSite { wait, function: function.copied().unwrap_or_default().into() }
}

/// Three bytes in a recording, which also keeps the program's addresses out of it.
fn short_hash(value: impl Hash) -> u32 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish() as u32 >> 11
}

/// For when the kernel hides its functions. No other call that blocks is likely to have such a second argument.
fn wait_by_operation(operation: u64) -> Wait {
    match (operation as i32 & !libc::FUTEX_CLOCK_REALTIME) ^ libc::FUTEX_PRIVATE_FLAG {
        libc::FUTEX_WAIT | libc::FUTEX_WAIT_BITSET => Wait::Futex,
        libc::FUTEX_LOCK_PI | libc::FUTEX_LOCK_PI2 => Wait::PiFutex,
        _ => Wait::Other,
    }
}

impl WaitSite {
    /// Adds what the registers say. They mean nothing if the thread did not ask to wait.
    pub fn add_call(&mut self, registers: UserRegisters) -> Option<WaitCall> {
        if self.wait.is_involuntary() {
            return None;
        }
        let site = short_hash((registers.instruction_pointer, registers.stack_pointer));
        let Some([first, second, third]) = registers.arguments else {
            return Some(WaitCall { site, ..WaitCall::default() });
        };
        if self.function.is_empty() {
            self.wait = wait_by_operation(second);
        }
        let object = match self.wait {
            // A condition variable of glibc alternates between two adjacent words.
            Wait::Futex => Some(first & !7),
            Wait::Clock => (second == libc::TIMER_ABSTIME as u64).then_some(0),
            _ => Some(first),
        };
        let expected = third as u32;
        let is_contended = expected == CONTENDED || (HAS_WAITERS + 1..HAS_WAITERS + LARGEST_TID).contains(&expected);
        let is_own = first.wrapping_sub(registers.stack_pointer) < OWN_FRAMES;
        let is_like_lock = self.wait == Wait::Futex && is_contended && !is_own;
        Some(WaitCall { site, object: object.map(short_hash), is_like_lock })
    }
}

/// A loop waits in the same place each time, so each stack is looked up once.
#[derive(Default)]
pub struct WaitSites(HashMap<Vec<u8>, WaitSite>);

impl WaitSites {
    pub fn of(&mut self, stack: &[u8], is_uninterruptible: bool, symbols: &Symbols) -> WaitSite {
        let mut site = match self.0.get(stack) {
            Some(site) => site.clone(),
            None => self.look_up(stack, symbols),
        };
        if is_uninterruptible && !site.wait.is_involuntary() {
            site.wait = Wait::Kernel;
        }
        site
    }

    fn look_up(&mut self, stack: &[u8], symbols: &Symbols) -> WaitSite {
        let addresses = stack.as_chunks().0.iter().map(|bytes| u64::from_ne_bytes(*bytes));
        let site = classify(&Vec::from_iter(addresses.filter_map(|address| symbols.function_at(address))));
        if self.0.len() == MOST_STACKS {
            self.0.clear();
        }
        self.0.insert(stack.to_vec(), site.clone());
        site
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(stack: &str, arguments: [u64; 3]) -> (Wait, WaitCall) {
        let mut site = classify(&Vec::from_iter(stack.split_whitespace()));
        let registers = UserRegisters { arguments: Some(arguments), stack_pointer: 0x7000, instruction_pointer: 0x400 };
        let call = site.add_call(registers).unwrap();
        (site.wait, call)
    }

    #[test]
    fn the_registers_tell_futexes_apart_even_if_the_kernel_hides_its_functions() {
        for stack in ["futex_wait", ""] {
            let [signal, next_signal, semaphore, mutex, robust] =
                [[0x28, 393, 0], [0x2c, 393, 0], [0x30, 393, 0], [0x60, 128, 2], [0x60, 128, 0x8000_0457]]
                    .map(|arguments| call(stack, arguments));
            assert_eq!(signal, next_signal);
            assert!(signal.0 == Wait::Futex && signal.1.object != semaphore.1.object);
            assert_eq!([semaphore, mutex, robust].map(|(_, call)| call.is_like_lock), [false, true, true]);
        }
        assert!(!call("futex_wait", [0x7064, 128, 2]).1.is_like_lock);
        assert_eq!(call("", [0x60, 134, 0]).0, Wait::PiFutex);
        assert!(!call("pipe_read", [3, 128, 2]).1.is_like_lock && !call("", [3, 0x7ff0, 2]).1.is_like_lock);
        assert_eq!([0, 1].map(|flags| call("do_nanosleep", [1, flags, 0x7ff0]).1.object.is_some()), [false, true]);
    }

    #[test]
    fn a_stack_tells_what_is_waited_for_and_where() {
        for (stack, wait, function) in [
            ("perf_trace_sched_switch __schedule schedule do_nanosleep", Wait::Clock, "do_nanosleep"),
            ("__schedule io_schedule folio_wait_bit filemap_fault", Wait::PageFault, "folio_wait_bit"),
            ("__schedule io_schedule folio_wait_bit filemap_read", Wait::Io, "folio_wait_bit"),
            ("schedule futex_wait_queue do_futex", Wait::Futex, "futex_wait_queue"),
            ("schedule schedule_hrtimeout_range ep_poll", Wait::Other, "ep_poll"),
        ] {
            assert_eq!(classify(&Vec::from_iter(stack.split(' '))), WaitSite { wait, function: function.into() });
        }
    }
}
