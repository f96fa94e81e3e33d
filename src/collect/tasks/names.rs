//! The names of tasks, kept from the kernel's records so that one which has already exited still has its name.

use super::task_files::TaskStat;
use crate::{
    base::units::Nanos,
    collect::ring::{RingRecord, TaskId},
    machine::SysDir,
    sample::{Pid, trace::Task},
};
use std::collections::HashMap;

/// Exits that happen where we have no ring, or that are lost, would otherwise pile up.
const MOST_KNOWN: usize = 100_000;
pub const NAMELESS: &str = "(exited)";

struct KnownName {
    name: String,
    exited: Option<Nanos>,
    /// The process that forked it, if that was seen.
    parent: Option<Pid>,
}

impl KnownName {
    fn new(name: String) -> Self {
        Self { name, exited: None, parent: None }
    }
}

pub struct TaskNames {
    root: SysDir,
    known: HashMap<Pid, KnownName>,
}

impl TaskNames {
    pub fn new(root: &SysDir, tasks: &[TaskStat]) -> Self {
        Self {
            root: root.clone(),
            known: tasks.iter().map(|task| (task.id.tid, KnownName::new(task.name.clone()))).collect(),
        }
    }

    pub fn learn(&mut self, at: Nanos, record: &RingRecord) {
        match record {
            RingRecord::Renamed { task, name } => {
                let parent = self.parent_of(task.tid);
                self.known.insert(task.tid, KnownName { parent, ..KnownName::new(name.clone()) });
            }
            RingRecord::Forked { child, parent } => {
                // A child starts with its parent's name.
                let name = self.name(*parent).to_owned();
                self.known.insert(child.tid, KnownName { parent: Some(parent.pid), ..KnownName::new(name) });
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

    pub fn parent_of(&self, pid: Pid) -> Option<Pid> {
        self.known.get(&pid)?.parent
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
        let look_up = || KnownName::new(TaskStat::read(&self.root, id).map_or(NAMELESS.into(), |task| task.name));
        &self.known.entry(id.tid).or_insert_with(look_up).name
    }

    pub fn forget_exited(&mut self, before: Nanos) {
        self.known.retain(|_, known| known.exited.is_none_or(|at| at >= before));
        if self.known.len() > MOST_KNOWN {
            self.known.clear();
        }
    }
}
