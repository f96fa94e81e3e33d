//! Tells a main thread that only supervises from one that is stuck. That takes the threads of every CPU.

use crate::{sample::Pid, watch::tasks::Process};
use std::collections::HashSet;

/// `workload` is the named workload on each CPU, and `listed` are its processes if `-p` gave several.
pub fn review(mut workload: Vec<&mut Process>, listed: &[Pid]) {
    let mut most_wakeups = 0;
    let mut have_other_threads = HashSet::new();
    for process in &workload {
        most_wakeups = most_wakeups.max(process.threads.peers().most_wakeups);
        let tasks = process.threads.iter().map(|thread| &thread.task);
        have_other_threads.extend(tasks.filter(|task| task.tid != task.pid).map(|task| task.pid));
    }
    for process in &mut workload {
        process.threads.note_wakeups_elsewhere(most_wakeups);
        for thread in process.threads.living_mut() {
            let pid = thread.task.pid;
            thread.works_alone =
                !have_other_threads.contains(&pid) && (listed.contains(&pid) || thread.awaits_first_work());
        }
    }
}
