//! One run of `stat`.

use super::{channel::Value, interval::Sample, task::CommandRun};

#[derive(Debug, Clone, PartialEq)]
pub struct StatRun {
    pub counted: Counted,
    /// What the packages drew meanwhile, for whatever they ran.
    pub joules: Value,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Counted {
    /// A command, or a running process. All of a process's time is `unaccounted`.
    Tasks(CommandRun),
    Cpus(Sample),
}

#[cfg(test)]
impl From<CommandRun> for StatRun {
    fn from(run: CommandRun) -> Self {
        Self { counted: Counted::Tasks(run), joules: Err(super::reason::Reason::NoPmu) }
    }
}
