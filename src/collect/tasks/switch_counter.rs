//! A task's CPU time and context switches as perf counts them. Unlike `/proc`, a counter outlives its task.

use crate::{
    base::units::Nanos,
    collect::perf::{self, Mode, OpenGroup, Perf, Target},
    events::Modes,
    sample::Plan,
};

pub struct SwitchCounter {
    event: Box<dyn OpenGroup>,
    user_only: bool,
}

/// What a task has used since some starting point.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CpuUsage {
    pub run_time: Nanos,
    pub switches: Option<u64>,
}

impl CpuUsage {
    pub const NONE: Self = Self { run_time: 0, switches: Some(0) };

    /// A thread that calls `exec` ends all others and takes the main thread's id and start time, but keeps its own
    /// totals, which are `self`. This picks its earlier totals from those of the threads that are `gone`.
    pub fn before_exec(self, gone: impl Iterator<Item = Self>) -> Option<Self> {
        gone.filter(|earlier| earlier.run_time <= self.run_time).max_by_key(|earlier| earlier.run_time)
    }

    pub fn since(self, earlier: Self) -> Self {
        let switches = match (self.switches, earlier.switches) {
            (Some(now), Some(then)) => now.checked_sub(then),
            _ => None,
        };
        Self { run_time: self.run_time.saturating_sub(earlier.run_time), switches }
    }
}

impl SwitchCounter {
    /// `None` where perf is not allowed.
    pub fn open(perf: &dyn Perf, target: Target, plan: &Plan) -> Option<Self> {
        Self::try_open(perf, target, plan).ok()
    }

    pub fn try_open(perf: &dyn Perf, target: Target, plan: &Plan) -> std::io::Result<Self> {
        let modes = if plan.user_only { Modes::User } else { Modes::All };
        let event = perf.open(target, &[&perf::context_switches(modes)], Mode::Counting)?;
        Ok(Self { event, user_only: plan.user_only })
    }

    /// The totals since it was opened.
    pub fn read(&mut self) -> Option<CpuUsage> {
        let counts = self.event.read().ok()?;
        // A switch happens in kernel mode, so a counter that is kept to user mode reads a false 0.
        let switches = if self.user_only { None } else { counts.values.first().copied() };
        // A task's event is enabled for just as long as the task is on a CPU, in either mode.
        Some(CpuUsage { run_time: counts.enabled, switches })
    }
}
