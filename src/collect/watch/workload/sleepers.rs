//! Finds the threads of a workload that are asleep as a watch begins. One that is stuck never writes a record.

use crate::{
    collect::{
        proc::task_files::{Status, TaskStat},
        watch::trace_builder::TraceBuilder,
    },
    machine::{CpuId, CpuSet, SysDir},
    sample::trace::{Sleeper, WatchSetup, Workload},
};

/// Those that last ran on `cpu`.
pub fn on(
    cpu: CpuId,
    root: &SysDir,
    setup: &WatchSetup,
    tasks: &[TaskStat],
    builder: &mut TraceBuilder,
) -> Vec<Sleeper> {
    let watched: CpuSet = setup.cpus.iter().map(|watched| watched.cpu).collect();
    let limits = &setup.limits;
    let may_be_any = setup.workload == Workload::Longest && limits.make_a_gate();
    let mut sleepers = Vec::new();
    for stat in tasks.iter().filter(|stat| stat.cpu == cpu && !stat.is_runnable && !stat.has_exited) {
        let id = stat.id;
        let is_chosen = builder.is_chosen(id);
        if !is_chosen && (!may_be_any || stat.is_kernel_thread) {
            continue;
        }
        let Some(status) = Status::read(root, id) else { continue };
        let allowed: Option<CpuSet> = status.field("Cpus_allowed_list");
        // A main thread that may run anywhere has last run here by chance.
        let is_expected = is_chosen && (id.tid != id.pid || !limits.threads.is_empty() || limits.follows_workload);
        if is_expected || allowed.is_some_and(|allowed| allowed.without(&watched).is_empty()) {
            sleepers.push(Sleeper {
                task: builder.task(id),
                wakeups: status.sleeps().map(|count| count.saturating_sub(1)),
            });
        }
    }
    sleepers
}
