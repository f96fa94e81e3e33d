//! The names of tasks, kept from the kernel's records so that one which has already exited still has its name.

use super::task_files::{self, TaskStat};
use crate::{
    base::units::{Nanos, SECOND},
    collect::perf::ring::{RingRecord, TaskId},
    machine::SysDir,
    sample::{Pid, TaskName, trace::Task},
};
use std::collections::HashMap;

/// A task can be renamed, or exit and leave its id to another, where we have no ring. So a name is read again after
/// this long.
const NAME_LIFETIME: Nanos = SECOND;
/// How often the tasks that exited unseen are looked for. That takes a system call for each that lives.
const SWEEP_EVERY: Nanos = 30 * SECOND;
pub const NAMELESS: &str = "(exited)";
/// A task that lives, and that `hidepid` keeps out of `/proc`.
const HIDDEN: &str = "(hidden)";

#[derive(Clone, Copy)]
pub struct Fork {
    pub at: Nanos,
    pub parent: Pid,
}

#[derive(Default)]
struct KnownName {
    name: TaskName,
    /// The `TaskNames::period` in which the name was last known to be right.
    period: Nanos,
    exited: Option<Nanos>,
    /// If it was seen.
    fork: Option<Fork>,
}

pub struct TaskNames {
    root: SysDir,
    known: HashMap<Pid, KnownName>,
    /// The time in steps of `NAME_LIFETIME`.
    period: Nanos,
    swept_at: Nanos,
}

impl TaskNames {
    pub fn new(root: &SysDir, tasks: &[TaskStat]) -> Self {
        let mut names = Self { root: root.clone(), known: HashMap::new(), period: 0, swept_at: 0 };
        for task in tasks {
            names.set(task.id.tid, &task.name);
        }
        names
    }

    /// The name that a living task has now.
    pub fn set(&mut self, tid: Pid, name: &str) {
        let known = self.known.entry(tid).or_default();
        known.name = name.into();
        known.period = self.period;
    }

    pub fn learn(&mut self, at: Nanos, record: &RingRecord) {
        match record {
            RingRecord::Renamed { task, name } => {
                let fork = self.fork_of(task.tid);
                self.known.insert(task.tid, KnownName { name: name.into(), period: self.period, exited: None, fork });
            }
            RingRecord::Forked { child, parent } => {
                // A child starts with its parent's name.
                let name = self.name(*parent).into();
                let fork = Some(Fork { at, parent: parent.pid });
                self.known.insert(child.tid, KnownName { name, period: self.period, exited: None, fork });
            }
            RingRecord::Exited(task) => {
                if let Some(known) = self.known.get_mut(&task.tid) {
                    known.exited = Some(at);
                }
            }
            _ => {}
        }
    }

    /// The records of several CPUs. A task can be forked on one and renamed on another.
    pub fn learn_all(&mut self, mut records: Vec<(Nanos, RingRecord)>) {
        records.sort_by_key(|(at, _)| *at);
        for (at, record) in &records {
            self.learn(*at, record);
        }
    }

    pub fn fork_of(&self, tid: Pid) -> Option<Fork> {
        self.known.get(&tid)?.fork
    }

    pub fn of_process(&mut self, pid: Pid) -> &str {
        self.name(TaskId { pid, tid: pid })
    }

    pub fn name(&mut self, id: TaskId) -> &str {
        // The idle task has no name, and a task that is exiting has lost its id.
        match id.tid {
            0 => return "",
            Task::EXITING => return NAMELESS,
            _ => {}
        }
        let is_current = |known: &KnownName| known.period == self.period || known.exited.is_some();
        if !self.known.get(&id.tid).is_some_and(is_current) {
            let name = task_files::name(&self.root, id)
                .or_else(|| self.known.get(&id.tid).map(|known| known.name.to_string()))
                .unwrap_or_else(|| if task_files::exists(&self.root, id.tid) { HIDDEN } else { NAMELESS }.into());
            self.set(id.tid, &name);
        }
        self.known.get(&id.tid).map_or(NAMELESS, |known| &known.name)
    }

    /// Call after each use of the names, with a time that moves on.
    pub fn forget_exited(&mut self, before: Nanos) {
        self.period = before / NAME_LIFETIME;
        self.known.retain(|_, known| known.exited.is_none_or(|at| at >= before));
        if before >= self.swept_at + SWEEP_EVERY {
            self.swept_at = before;
            for (_, known) in self.known.iter_mut().filter(|(tid, _)| !task_files::exists(&self.root, **tid)) {
                known.exited.get_or_insert(before + NAME_LIFETIME);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::FakeRoot;

    const TASK: TaskId = TaskId { pid: 7, tid: 7 };

    #[test]
    fn an_id_that_is_reused_unseen_does_not_keep_its_name() {
        let root = FakeRoot::empty();
        let mut names = TaskNames::new(&root.dir(), &[]);
        for (second, name) in [(1, "first"), (2, "second")] {
            root.set("proc/7/task/7/comm", name);
            assert_eq!(names.name(TASK), name);
            names.forget_exited(second * SECOND);
        }
        std::fs::remove_dir_all(root.dir().join("proc/7").path()).unwrap();
        assert_eq!(names.name(TASK), "second");
        names.forget_exited(SWEEP_EVERY + SECOND);
        names.forget_exited(SWEEP_EVERY + 3 * SECOND);
        assert_eq!(names.name(TASK), NAMELESS);
    }

    #[test]
    fn a_task_that_lives_and_cannot_be_read_is_hidden() {
        let root = FakeRoot::empty();
        root.set("proc/7/other", "");
        assert_eq!(TaskNames::new(&root.dir(), &[]).name(TASK), HIDDEN);
    }
}
