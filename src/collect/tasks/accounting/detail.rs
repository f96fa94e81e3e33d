//! Chooses the processes whose threads are read. That takes three files for each thread, and all else one for a process.

use crate::{base::units::Nanos, sample::Pid};
use std::{cmp::Reverse, collections::BTreeSet};

/// So many threads are read however little they ran. On a quiet machine that is all that did.
const FEWEST_THREADS: usize = 100;
/// Beyond those, a process must have run this long for each of its threads, which is some 50 times what reading takes.
const LEAST_TIME_PER_THREAD: Nanos = 500_000;
/// The choice ends with the process that passes this number of threads.
const MOST_THREADS: usize = 2000;

/// The processes whose threads are read, for figures such as `wait_pct`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum ThreadDetail {
    #[default]
    All,
    /// The busiest and the runnable ones, and these.
    BusiestAnd(BTreeSet<Pid>),
}

/// A process that has run since the last scan, or wanted to then.
pub struct Candidate {
    pub pid: Pid,
    pub run_time: Nanos,
    pub threads: usize,
    pub was_runnable: bool,
}

impl ThreadDetail {
    pub fn include(&mut self, pids: impl Iterator<Item = Pid>) {
        if let Self::BusiestAnd(named) = self {
            named.extend(pids);
        }
    }

    pub fn choose(&self, mut candidates: Vec<Candidate>) -> BTreeSet<Pid> {
        let Self::BusiestAnd(named) = self else { return candidates.iter().map(|process| process.pid).collect() };
        // A process that waits for a CPU has little time to show.
        candidates.sort_unstable_by_key(|process| (!process.was_runnable, Reverse(process.run_time)));
        let mut chosen = named.clone();
        let mut threads = 0;
        for process in candidates {
            let is_busy = process.run_time >= LEAST_TIME_PER_THREAD * process.threads as Nanos;
            if threads + process.threads <= FEWEST_THREADS
                || (threads < MOST_THREADS && (is_busy || process.was_runnable))
            {
                threads += process.threads;
                chosen.insert(process.pid);
            }
        }
        chosen
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_are_read_where_they_are_few_busy_waiting_or_asked_for() {
        let chosen = |detail: ThreadDetail| {
            let processes = [(1, 900, 500, false), (2, 1, 500, false), (3, 0, 500, true), (4, 1, 500, false)];
            let candidates = processes.map(|(pid, ms, threads, was_runnable)| Candidate {
                pid,
                run_time: ms * 1_000_000,
                threads,
                was_runnable,
            });
            Vec::from_iter(detail.choose(candidates.into()))
        };
        assert_eq!(chosen(ThreadDetail::All), [1, 2, 3, 4]);
        assert_eq!(chosen(ThreadDetail::BusiestAnd([4].into())), [1, 3, 4]);
        let sleepers = (0..5000).map(|pid| Candidate { pid, run_time: 9000, threads: 1, was_runnable: false });
        assert_eq!(ThreadDetail::BusiestAnd([].into()).choose(sleepers.collect()).len(), FEWEST_THREADS);
    }
}
