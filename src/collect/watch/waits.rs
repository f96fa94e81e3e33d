//! Tells from a thread's kernel stack what it is about to wait for.

use super::symbols::Symbols;
use crate::sample::trace::Wait;
use std::{collections::HashMap, sync::Arc};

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
