//! The threads of the workload's own process that could cause a priority inversion.
//!
//! An inversion may come once in a night, and the first sign of it is the waking that ends it. So the switches of
//! these threads are recorded beforehand. Those of the other tasks on their CPUs are not.

use crate::{
    base::units::{Nanos, SECOND},
    collect::{
        perf::ring::TaskId,
        proc::task_files::{self, TaskStat},
    },
    machine::{CpuId, CpuSet, SysDir},
    sample::{
        Pid,
        trace::{Policy, Task},
    },
};
use std::collections::{BTreeMap, BTreeSet};

const MOST_PROCESSES: usize = 16;
/// A filter must fit into a page.
const MOST_THREADS: usize = 64;
/// A thread that has left a CPU may soon be back.
const LIFETIME: Nanos = 5 * SECOND;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ThreadOnCpu {
    pub tid: Pid,
    pub cpu: CpuId,
}

#[derive(Default)]
pub struct LowerThreads {
    /// The workload's processes, each with the highest real-time priority of a watched thread.
    priorities: BTreeMap<Pid, u32>,
    last_seen: BTreeMap<ThreadOnCpu, Nanos>,
}

impl LowerThreads {
    pub fn note_watched(&mut self, thread: &Task) {
        if let Policy::RealTime { priority } = thread.scheduling.policy
            && (self.priorities.len() < MOST_PROCESSES || self.priorities.contains_key(&thread.pid))
        {
            let highest = self.priorities.entry(thread.pid).or_default();
            *highest = priority.max(*highest);
        }
    }

    /// Those on some CPUs. A main thread is left out, as most only wait for the others.
    pub fn find(&mut self, root: &SysDir, cpus: &CpuSet, now: Nanos) -> BTreeSet<ThreadOnCpu> {
        self.priorities.retain(|&pid, _| task_files::exists(root, pid));
        self.last_seen.retain(|thread, seen| now <= *seen + LIFETIME && task_files::exists(root, thread.tid));
        for (&pid, &priority) in &self.priorities {
            for tid in task_files::thread_ids(root, pid).into_iter().filter(|&tid| tid != pid).take(MOST_THREADS) {
                let Some(stat) = TaskStat::read(root, TaskId { pid, tid }) else { continue };
                let thread = ThreadOnCpu { tid, cpu: stat.cpu };
                let has_room = self.last_seen.len() < MOST_THREADS || self.last_seen.contains_key(&thread);
                // In `stat`, the real-time priority 1 is -2.
                if stat.priority > -1 - i64::from(priority) && cpus.contains(stat.cpu) && has_room {
                    self.last_seen.insert(thread, now);
                }
            }
        }
        self.last_seen.keys().copied().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{sample::trace::Scheduling, testing::FakeRoot};

    #[test]
    fn a_thread_counts_while_it_ranks_lower_and_is_on_a_cpu_that_may_be_touched() {
        let root = FakeRoot::empty();
        let place = |tid: Pid, priority: i64, cpu: CpuId| {
            let mut fields = vec![0; 52];
            (fields[18], fields[39]) = (priority, cpu.into());
            let fields = Vec::from_iter(fields[4..].iter().map(i64::to_string)).join(" ");
            root.set(&format!("proc/10/task/{tid}/stat"), &format!("{tid} (a) S {fields}"));
            root.set(&format!("proc/{tid}/comm"), "a");
        };
        for (tid, priority, cpu) in [(10, 20, 0), (11, -51, 1), (12, -50, 1), (13, 20, 2)] {
            place(tid, priority, cpu);
        }
        let mut lower = LowerThreads::default();
        let scheduling = Scheduling { policy: Policy::RealTime { priority: 50 }, ..Scheduling::default() };
        lower.note_watched(&Task { pid: 10, tid: 14, scheduling, ..Task::default() });
        let mut at = |second| Vec::from_iter(lower.find(&root.dir(), &(0..2).collect(), second * SECOND));
        assert_eq!(at(1), [ThreadOnCpu { tid: 12, cpu: 1 }]);
        place(12, -51, 1);
        assert_eq!([at(6).len(), at(7).len()], [1, 0]);
    }
}
