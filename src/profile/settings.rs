//! What holds for all the samples of a profile.

use crate::machine::CpuSet;

#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// In words: `cpu2`, `process 412`.
    pub subject: String,
    /// The event that the shares are of.
    pub event: String,
    /// It is a clock, so all its samples weigh the same.
    pub is_clock: bool,
    /// Samples of each event in a second, on a busy CPU.
    pub frequency: u64,
    pub has_stacks: bool,
    /// Cycles and instructions are sampled.
    pub has_ipc: bool,
    /// If instructions and misses are sampled, the cache that is missed, such as `L3`.
    pub missed_cache: Option<String>,
    /// The kernel does not let this user sample it.
    pub user_only: bool,
    /// Left out, since their kind of core lacks the event.
    pub unable: CpuSet,
}
