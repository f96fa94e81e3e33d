//! Counts a process that is already running, with the threads and children that it starts meanwhile.

use super::{
    period::{Passed, Period},
    topdown_register,
};
use crate::{
    base::error::unmeasurable,
    collect::{
        clock,
        counters::{switch_counter::SwitchCounter, task_counters::TaskCounters},
        perf::{Perf, Target, closer},
        proc::{task_files, usage::CpuUsage},
    },
    machine::SysDir,
    sample::{CommandRun, Context, Counted, Pid, Plan},
};
use anyhow::{Context as _, Result};
use std::io;

struct Thread {
    groups: TaskCounters,
    switches: SwitchCounter,
    /// At the start of the run.
    baseline: CpuUsage,
}

impl Thread {
    fn open(perf: &dyn Perf, plan: &Plan, tid: Pid) -> io::Result<Self> {
        let groups = TaskCounters::open(perf, Target::Family(tid), plan)?;
        let switches = SwitchCounter::try_open(perf, Target::Family(tid), plan)?;
        Ok(Self { groups, switches, baseline: CpuUsage::NONE })
    }

    fn usage(&mut self) -> Result<CpuUsage> {
        Ok(self.switches.read().context("cannot read a thread's time")?.since(self.baseline))
    }
}

fn open_threads(perf: &dyn Perf, root: &SysDir, plan: &Plan, pid: Pid) -> Result<Vec<Thread>> {
    let mut threads = Vec::new();
    // The list is made first, since a thread that starts later inherits its counters and would be counted twice.
    for tid in task_files::thread_ids(root, pid) {
        match Thread::open(perf, plan, tid) {
            Ok(thread) => threads.push(thread),
            // It has exited since it was listed.
            Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
            Err(error) => return Err(unmeasurable(format!("cannot open the counters of thread {tid}: {error}"))),
        }
    }
    if threads.is_empty() { Err(unmeasurable(format!("process {pid} has exited"))) } else { Ok(threads) }
}

pub fn count(
    perf: &dyn Perf,
    root: &SysDir,
    context: &Context,
    pid: Pid,
    period: &mut Period,
) -> Result<(Counted, Passed)> {
    let plan = &context.plan;
    closer::flush();
    let mut threads = open_threads(perf, root, plan, pid)?;
    // Opening takes a while for many threads, and one pass of reads gives them all the same start.
    let started = clock::now();
    for thread in &mut threads {
        thread.groups.read(plan);
        thread.baseline = thread.usage()?;
    }

    let groups = threads.iter_mut().map(|thread| &mut thread.groups).collect();
    let passed = topdown_register::cleared_during(context, groups, || period.pass())?;

    let mut run = CommandRun { elapsed: clock::now() - started, ..CommandRun::default() };
    run.topdown_is_uncleared = !topdown_register::can_be_cleared(context);
    for thread in &mut threads {
        run.readings.extend(thread.groups.read(plan));
        let usage = thread.usage()?;
        run.unaccounted += usage.run_time;
        run.switches += usage.switches.unwrap_or(0);
    }
    Ok((Counted::Tasks(run), passed))
}
