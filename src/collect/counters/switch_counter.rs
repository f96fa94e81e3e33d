//! A task's CPU time and context switches as perf counts them. Unlike `/proc`, a counter outlives its task.

use crate::{
    collect::{
        perf::{self, Mode, OpenGroup, Perf, Target},
        proc::usage::CpuUsage,
    },
    events::Modes,
    sample::Plan,
};

pub struct SwitchCounter {
    event: Box<dyn OpenGroup>,
    user_only: bool,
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
