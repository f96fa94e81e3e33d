//! What the user wants profiled, as the keys choose it.

use crate::{
    collect::profile::request::Scope,
    machine::CpuSet,
    metrics::{Grouping, Snapshot, TaskRow},
    sample::{Context, Subject},
};

pub const MISSES: &str = "cache-misses";

#[derive(Debug, Clone, PartialEq)]
pub struct Chosen {
    pub scope: Scope,
    /// As the title names it.
    pub name: String,
}

impl Chosen {
    pub fn cpus(cpus: CpuSet) -> Self {
        Self { name: cpus.phrase(), scope: Scope::Cpus(cpus) }
    }

    /// A name or a user stands for its processes that are listed now.
    pub fn task(task: &TaskRow, snapshot: &Snapshot) -> Self {
        let scope = match (task.pid, task.tid) {
            (Some(pid), Some(tid)) => Scope::Thread { pid, tid },
            (Some(pid), None) => Scope::Processes(vec![pid]),
            _ if task.grouping == Grouping::Cgroup => Scope::Cgroup(task.name.clone()),
            _ => {
                let is_member = |process: &TaskRow| match task.grouping {
                    Grouping::User => process.user() == task.user(),
                    _ => process.name == task.name,
                };
                let processes = snapshot.tasks.grouped(None, Grouping::Process);
                Scope::Processes(processes.into_iter().filter(is_member).filter_map(|process| process.pid).collect())
            }
        };
        let name = if task.grouping == Grouping::Cgroup {
            scope.phrase()
        } else {
            format!("{}, {}", task.name, scope.phrase())
        };
        Self { scope, name }
    }

    /// All that pmctop was started on.
    pub fn everything(context: &Context) -> Self {
        match context.plan.subject {
            Subject::Process(pid) => Self { scope: Scope::Processes(vec![pid]), name: format!("pid {pid}") },
            _ if context.plan.shown != context.machine.online() => Self::cpus(context.plan.shown.clone()),
            _ => Self { scope: Scope::Machine, name: Scope::Machine.phrase() },
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Wish {
    /// Everything, until something is chosen.
    pub chosen: Option<Chosen>,
    /// In place of cycles or the clock.
    pub event: Option<String>,
    /// The user has read the cost, and wants the hands-off CPUs sampled too.
    pub insists: bool,
}

impl Wish {
    /// Goes round the usual event, cache misses, and the events that have a column.
    pub fn next_event(&mut self, context: &Context) {
        let misses = context.machine.has_core_pmu().then_some(MISSES);
        let columns =
            context.plan.columns.events.iter().flatten().map(String::as_str).filter(|name| Some(*name) != misses);
        let mut events = misses.into_iter().chain(columns);
        if let Some(present) = &self.event {
            events.find(|name| name == present);
        }
        self.event = events.next().map(String::from);
    }
}
