//! Counts a command and its children.

use super::{
    period::{Passed, Period},
    topdown_register,
};
use crate::{
    base::{error::unmeasurable, units::Nanos},
    collect::{
        counters::{switch_counter::SwitchCounter, task_counters::TaskCounters},
        perf::{Perf, Target, closer},
    },
    sample::{CommandRun, Context, Counted},
};
use anyhow::{Context as _, Result};

/// The CPU time that perf saw and the kernel's accounting gave to nobody: that of children whose parent ignores SIGCHLD.
fn unaccounted_time(counted: Nanos, accounted: Nanos) -> Nanos {
    // The two clocks differ a little anyway, by ticks and by the time in interrupts.
    const TICK_ERROR: Nanos = 20_000_000;
    if counted > accounted + accounted / 10 + TICK_ERROR { counted - accounted } else { 0 }
}

/// The counters are opened on ourselves, disabled. The child inherits them, and its `exec` starts its copy.
pub fn count(perf: &dyn Perf, context: &Context, period: &mut Period) -> Result<(Counted, Passed)> {
    let plan = &context.plan;
    // The counters of the run before may still be closing.
    closer::flush();
    let mut counters = TaskCounters::open(perf, Target::Children, plan)
        .map_err(|error| unmeasurable(format!("cannot open the counters: {error}")))?;
    let mut switch_counter = SwitchCounter::open(perf, Target::Children, plan);

    let passed = topdown_register::cleared_during(context, vec![&mut counters], || period.pass())?;

    let readings = counters.read(plan);
    let counted = switch_counter.as_mut().and_then(SwitchCounter::read);
    let usage = passed.job.as_ref().context("there is no command to count")?.usage()?;
    let mut run = CommandRun {
        elapsed: passed.elapsed,
        user: usage.user,
        system: usage.system,
        unaccounted: 0,
        topdown_is_uncleared: !topdown_register::can_be_cleared(context),
        switches: usage.switches,
        readings,
    };
    if let Some(counted) = counted {
        run.unaccounted = unaccounted_time(counted.run_time, usage.user + usage.system);
        // Each can only miss switches: perf those before the `exec`, the accounting those that nobody waited for.
        run.switches = usage.switches.max(counted.switches.unwrap_or(0));
    }
    Ok((Counted::Tasks(run), passed))
}
