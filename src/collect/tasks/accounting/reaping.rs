//! Finds the time of the processes that no scan saw. A parent's `stat` has the whole life of each child that it has
//! reaped, so what earlier scans saw of those children is taken off.

use super::process_times::AccountedProcess;
use crate::{base::units::Nanos, sample::Pid};
use std::collections::BTreeMap;

/// A process that a scan found gone.
pub struct Exited {
    pub ppid: Pid,
    /// With that of the children that it had reaped.
    pub seen_time: Nanos,
}

#[derive(Default)]
pub struct Reaping {
    /// By parent, the seen time that it had not reaped at the last scan. It may have been read just too early.
    unreaped: BTreeMap<Pid, Nanos>,
}

impl Reaping {
    /// Leaves in each `reaped_time` only what no scan has seen.
    pub fn remove_seen_time(&mut self, processes: &mut [AccountedProcess], exited: &BTreeMap<Pid, Exited>) {
        let mut earlier = std::mem::take(&mut self.unreaped);
        for child in exited.values() {
            let ancestors = std::iter::successors(Some(child.ppid), |pid| Some(exited.get(pid)?.ppid));
            // Ids that were used again could form a circle.
            let living = ancestors.take(exited.len() + 1).last().unwrap_or(child.ppid);
            *self.unreaped.entry(living).or_default() += child.seen_time;
        }
        for process in processes.iter_mut() {
            let pid = process.pid();
            for seen in [earlier.get_mut(&pid), self.unreaped.get_mut(&pid)].into_iter().flatten() {
                let both = process.reaped_time.min(*seen);
                process.reaped_time -= both;
                *seen -= both;
            }
        }
        // An orphan is reaped by a parent that no scan may have seen it with, so any process may hold this.
        let elsewhere: Nanos = earlier.values().chain(self.unreaped.values()).sum();
        for process in processes {
            process.reaped_time = process.reaped_time.saturating_sub(elsewhere);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `reaped` is each parent's id and time, and `exited` each child's id, parent and seen time.
    fn unseen(reaping: &mut Reaping, reaped: &[(Pid, Nanos)], exited: &[(Pid, Pid, Nanos)]) -> Vec<Nanos> {
        let mut processes = Vec::from_iter(reaped.iter().map(|&(pid, reaped_time)| {
            let mut process = AccountedProcess { reaped_time, ..AccountedProcess::default() };
            process.stat.id.pid = pid;
            process
        }));
        let exited = exited.iter().map(|&(pid, ppid, seen_time)| (pid, Exited { ppid, seen_time })).collect();
        reaping.remove_seen_time(&mut processes, &exited);
        processes.iter().map(|process| process.reaped_time).collect()
    }

    #[test]
    fn time_that_a_scan_has_seen_is_not_counted_again() {
        let reaping = &mut Reaping::default();
        // A child and a grandchild of 7 were seen, and no child of 2.
        assert_eq!(unseen(reaping, &[(2, 50), (7, 1000)], &[(8, 7, 100), (9, 8, 600)]), [50, 300]);
        // The parent was read just before it reaped.
        assert_eq!(unseen(reaping, &[(7, 0)], &[(8, 7, 400)]), [0]);
        assert_eq!(unseen(reaping, &[(7, 450)], &[]), [50]);
        // Process 1 reaps an orphan that was last seen with another parent.
        assert_eq!(unseen(reaping, &[(1, 9020)], &[(8, 7, 9000)]), [20]);
    }
}
