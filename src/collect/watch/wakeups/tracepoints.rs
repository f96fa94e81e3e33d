//! The tracepoints that tell when a thread was due to run, and which of them each CPU needs.

use crate::{
    collect::perf::{tracefs::Tracepoint, tracepoint_ring::Subscription},
    machine::{CpuSet, SysDir},
    sample::Pid,
};
use std::collections::BTreeSet;

/// A filter must fit into a page, and a range of CPUs takes up to 46 bytes of it.
const MOST_RANGES: usize = 80;
/// The functions of the timers with which a thread sleeps, or has itself woken.
pub const WAKING_TIMERS: [&str; 5] =
    ["hrtimer_wakeup", "timerfd_tmrproc", "posix_timer_fn", "it_real_fn", "alarmtimer_fired"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    TimerStart,
    TimerExpiry,
    TimerDone,
    Waking,
    Migration,
    Block,
    Work,
    Call,
}

/// The fields of each become `Hit::values`.
const DEFINITIONS: [(Kind, &str, &[&str]); 8] = [
    (Kind::Waking, "sched/sched_waking", &["pid", "target_cpu"]),
    (Kind::TimerStart, "timer/hrtimer_start", &["hrtimer", "softexpires"]),
    (Kind::TimerExpiry, "timer/hrtimer_expire_entry", &["hrtimer", "now"]),
    (Kind::TimerDone, "timer/hrtimer_expire_exit", &[]),
    (Kind::Migration, "sched/sched_migrate_task", &["pid", "orig_cpu", "dest_cpu"]),
    (Kind::Block, "sched/sched_switch", &["prev_state", "next_pid"]),
    (Kind::Work, "workqueue/workqueue_execute_start", &["function"]),
    // From Linux 6.5.
    (Kind::Call, "csd/csd_queue_cpu", &["cpu", "func"]),
];

/// What a CPU is to a watch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Watched,
    /// The kernel may move a watched thread's timer here.
    Housekeeping,
    /// It has a workload of its own, and must write no record unless it reaches into a watched CPU.
    SetAside,
}

/// Filters, of which exactly one passes each record whose `field` is one of `cpus`.
fn among(field: &str, cpus: &CpuSet) -> Vec<Option<String>> {
    let mut ranges = Vec::new();
    for first in cpus.iter().filter(|&cpu| cpu == 0 || !cpus.contains(cpu - 1)) {
        let last = (first..).take_while(|&cpu| cpus.contains(cpu)).last().unwrap_or(first);
        ranges.push(format!("({field} >= {first} && {field} <= {last})"));
    }
    ranges.chunks(MOST_RANGES).map(|some| Some(some.join(" || "))).collect()
}

/// `None` if the kernel lacks one without which a latency could be wrong.
pub fn read(events: &SysDir) -> Option<Vec<Tracepoint<Kind>>> {
    let mut found = Vec::new();
    for (kind, name, fields) in DEFINITIONS {
        match Tracepoint::read(events, kind, name, fields) {
            Some(tracepoint) => found.push(tracepoint),
            None if matches!(kind, Kind::Work | Kind::Call) => {}
            None => return None,
        }
    }
    Some(found)
}

/// `waking_timers` are the addresses of `WAKING_TIMERS`, if they are known.
pub fn subscriptions(
    all: &[Tracepoint<Kind>],
    role: Role,
    watched: &CpuSet,
    waking_timers: &[u64],
) -> Vec<Subscription> {
    let timers: Vec<String> = waking_timers.iter().map(|address| format!("function == {address:#x}")).collect();
    let mut subscriptions = Vec::new();
    for &Tracepoint { kind, id, .. } in all {
        let filters = match kind {
            // A filter cannot be widened later without an interrupt, and any task may turn out to serve the workload.
            Kind::Waking | Kind::Migration if role == Role::Watched => vec![None],
            // At this point the target is still the CPU on which the thread last ran.
            Kind::Waking => among("target_cpu", watched),
            Kind::Migration => among("orig_cpu", watched),
            Kind::TimerStart | Kind::TimerExpiry | Kind::TimerDone if role == Role::SetAside => continue,
            // With every timer traced, one that wakes nobody must be seen to end.
            Kind::TimerStart | Kind::TimerExpiry | Kind::TimerDone if timers.is_empty() => vec![None],
            Kind::TimerStart | Kind::TimerExpiry => vec![Some(timers.join(" || "))],
            Kind::TimerDone => continue,
            // An interruptible or an uninterruptible sleep.
            Kind::Block if role == Role::Watched => vec![Some("prev_state & 3".into())],
            Kind::Work if role == Role::Watched => vec![None],
            Kind::Block | Kind::Work => continue,
            Kind::Call => among("cpu", watched),
        };
        let with_stack = kind == Kind::Block;
        subscriptions.extend(filters.into_iter().map(|filter| Subscription {
            id,
            filter,
            with_stack,
            ..Subscription::default()
        }));
    }
    subscriptions
}

/// The tasks of which a CPU that is not watched writes records.
#[derive(Debug, PartialEq)]
pub struct TaskFilter {
    /// When it wakes or moves one of these.
    pub woken: BTreeSet<Pid>,
    /// When one of these gets it or leaves it.
    pub switched: BTreeSet<Pid>,
}

impl TaskFilter {
    pub fn subscriptions(&self, all: &[Tracepoint<Kind>]) -> Vec<Subscription> {
        let mut subscriptions = Vec::new();
        for &Tracepoint { kind, id, .. } in all {
            let terms: Vec<String> = match kind {
                Kind::Waking | Kind::Migration => self.woken.iter().map(|tid| format!("pid == {tid}")).collect(),
                Kind::Block => {
                    self.switched.iter().map(|tid| format!("prev_pid == {tid} || next_pid == {tid}")).collect()
                }
                _ => continue,
            };
            if !terms.is_empty() {
                subscriptions.push(Subscription { id, filter: Some(terms.join(" || ")), ..Subscription::default() });
            }
        }
        subscriptions
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_lists_ranges_of_cpus() {
        assert_eq!(among("c", &"0-2,5".parse().unwrap()), [Some("(c >= 0 && c <= 2) || (c >= 5 && c <= 5)".into())]);
    }

    #[test]
    fn many_scattered_cpus_take_several_filters_of_less_than_a_page() {
        let cpus: CpuSet = (4096..8192).step_by(2).collect();
        let filters: Vec<String> = among("target_cpu", &cpus).into_iter().flatten().collect();
        assert!(filters.iter().all(|filter| filter.len() < 4096));
        let all = filters.join(" || ");
        assert!(cpus.iter().all(|cpu| all.matches(&format!(">= {cpu} ")).count() == 1));
    }
}
