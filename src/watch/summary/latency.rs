//! The wake-up latencies in a CPU's report. A thread that is due and has not run counts as far as it has come.

use crate::{
    base::units::Nanos,
    machine::CpuId,
    sample::{Pid, trace::selector},
    watch::{
        report::{GapKind, Gaps, ThreadLatency},
        schedule::{Wakeup, Wakeups},
        state::Progress,
        tasks::{Extremes, Latencies, Process, ProcessKey, Thread},
    },
};
use std::collections::HashMap;

pub struct LatencyView<'a> {
    /// Why wake-ups were not traced.
    pub missing: Option<String>,
    /// The workload's, the longest wait first.
    pub overdue: Vec<&'a Wakeup>,
    by_thread: HashMap<Pid, &'a Wakeup>,
    until: Nanos,
}

impl<'a> LatencyView<'a> {
    pub fn new(progress: &Progress, wakeups: &'a Wakeups, cpu: CpuId, process: &Process) -> Self {
        let mut overdue = wakeups.overdue(cpu, progress.until);
        overdue.retain(|wakeup| {
            // A thread that has the CPU, or was preempted, can be woken before it has blocked.
            let awaits_activation = |thread: &Thread| match &thread.block {
                Some(block) => !block.wait.is_involuntary(),
                None => thread.gap.is_some_and(|gap| gap.kind == GapKind::Sleep),
            };
            ProcessKey::of(&wakeup.task) == process.key
                && process.threads.get(wakeup.task.tid).is_none_or(awaits_activation)
        });
        let by_thread = overdue.iter().map(|&wakeup| (wakeup.task.tid, wakeup)).collect();
        Self { missing: progress.setup.wakeups.why_missing(), overdue, by_thread, until: progress.until }
    }

    pub fn overdue_of(&self, thread: &Thread) -> Option<&'a Wakeup> {
        self.by_thread.get(&thread.task.tid).copied()
    }

    pub fn of_process(&self, process: &Process) -> Option<Gaps> {
        if self.missing.is_some() {
            return None;
        }
        let mut lengths = process.latency.clone();
        for wakeup in &self.overdue {
            lengths.record(self.until - wakeup.due);
        }
        for gap in process.threads.open_gaps().filter(|gap| gap.is_from_before) {
            lengths.record(gap.length(self.until));
        }
        Some(Gaps::of(&lengths))
    }

    /// Those of the threads that a limit names, with the wake-ups that are overdue.
    pub fn extremes_of(&self, process: &Process, selector: &str) -> Extremes {
        let mut extremes = process.threads.extremes_of(selector, self.until);
        let longest_overdue = self.overdue.iter().find(|wakeup| selector::matches_thread(selector, &wakeup.task));
        extremes.latency = extremes.latency.max(longest_overdue.map(|wakeup| self.until - wakeup.due));
        extremes
    }

    pub fn of_thread(&self, thread: &Thread) -> ThreadLatency {
        let mut latencies: Latencies = thread.latencies.as_deref().cloned().unwrap_or_default();
        if let Some(wakeup) = self.overdue_of(thread) {
            latencies.record(wakeup, self.until);
        }
        let missing = match &self.missing {
            Some(why) => why,
            None if latencies.whole.count == 0 => "nothing woke it: a SCHED_DEADLINE thread that yields is not traced",
            None if !latencies.whole.has_histogram() => "there were too many threads: choose some with --thread",
            None => {
                return ThreadLatency {
                    latency: Some(Gaps::of(&latencies.whole)),
                    timer_latency: Some(Gaps::of(&latencies.timer)),
                    thread_latency: Some(Gaps::of(&latencies.thread)),
                    latency_missing: None,
                };
            }
        };
        ThreadLatency { latency_missing: Some(missing.into()), ..ThreadLatency::default() }
    }
}
