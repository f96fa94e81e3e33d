//! A sample whose addresses have their names.

use super::frame::{Frame, Mode};
use std::sync::Arc;

/// Where the threads of C, of its libraries' loader and of Go begin, without leading underscores.
const FIRST_FUNCTIONS: [&str; 8] =
    ["start", "main", "start_thread", "thread_start", "clone", "clone3", "dl_start_user", "runtime.goexit"];

/// What an event's samples are used for. Cycles usually have the first two roles at once.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Roles {
    /// They make the shares and the stacks.
    pub share: bool,
    pub cycles: bool,
    pub instructions: bool,
    pub misses: bool,
}

#[derive(Debug, Clone)]
pub struct Sample {
    pub roles: Roles,
    /// How many events it stands for. The kernel varies that to keep up the rate.
    pub weight: u64,
    pub process: Arc<Frame>,
    /// The running function first, then its callers.
    pub stack: Vec<Arc<Frame>>,
}

impl Sample {
    /// An idle CPU's task also handles interrupts, which are work.
    pub fn is_idle(&self, is_idle_task: bool) -> bool {
        let waits = |frame: &Arc<Frame>| ["idle", "safe_halt", "mwait"].iter().any(|part| frame.name.contains(part));
        is_idle_task && self.stack.first().is_some_and(|frame| waits(frame) || frame.name == "[kernel]")
    }

    /// Whether the stack ends before the function with which its thread began.
    pub fn is_cut_short(&self) -> bool {
        /// Code without frame pointers hardly ever yields so many addresses that are all in code.
        const CONVINCING_DEPTH: usize = 4;
        let user = Vec::from_iter(self.stack.iter().filter(|frame| frame.mode == Mode::User));
        let Some(outermost) = user.last() else { return false };
        let is_c_library =
            ["libc.", "libc-", "libpthread", "ld-"].iter().any(|name| outermost.module.starts_with(name));
        let name = outermost.name.trim_start_matches('_').trim_end_matches(".abi0");
        let is_first = name.starts_with("libc_start") || FIRST_FUNCTIONS.contains(&name);
        let is_whole = match outermost.has_symbol {
            true => is_first,
            false => user.len() >= if is_c_library { 2 } else { CONVINCING_DEPTH },
        };
        !is_whole
    }
}
