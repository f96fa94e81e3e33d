//! The tracepoints that tell when a thread was due to run, and which of them each CPU needs.

use super::{
    timers::Running,
    tracefs::{Field, Format},
    tracepoint_ring::{Subscription, TracepointSample},
};
use crate::{
    machine::{CpuSet, SysDir},
    sample::Pid,
};

// In `common_flags`.
const TRACE_FLAG_HARDIRQ: u64 = 0x08;
const TRACE_FLAG_SOFTIRQ: u64 = 0x10;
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

struct Definition {
    kind: Kind,
    name: &'static str,
    /// These become `Hit::values`.
    fields: &'static [&'static str],
    /// Without it a latency could be wrong.
    is_required: bool,
}

const fn required(kind: Kind, name: &'static str, fields: &'static [&'static str]) -> Definition {
    Definition { kind, name, fields, is_required: true }
}

const fn optional(kind: Kind, name: &'static str, fields: &'static [&'static str]) -> Definition {
    Definition { kind, name, fields, is_required: false }
}

const DEFINITIONS: &[Definition] = &[
    required(Kind::Waking, "sched/sched_waking", &["pid", "target_cpu"]),
    required(Kind::TimerStart, "timer/hrtimer_start", &["hrtimer", "softexpires"]),
    required(Kind::TimerExpiry, "timer/hrtimer_expire_entry", &["hrtimer", "now"]),
    required(Kind::TimerDone, "timer/hrtimer_expire_exit", &[]),
    required(Kind::Migration, "sched/sched_migrate_task", &["pid", "orig_cpu", "dest_cpu"]),
    required(Kind::Block, "sched/sched_switch", &["prev_state"]),
    optional(Kind::Work, "workqueue/workqueue_execute_start", &["function"]),
    // From Linux 6.5.
    optional(Kind::Call, "csd/csd_queue_cpu", &["cpu", "func"]),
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

/// One passing of a tracepoint.
pub struct Hit {
    pub kind: Kind,
    pub running: Running,
    pub values: [u64; 3],
}

struct Layout {
    kind: Kind,
    id: u16,
    flags: Field,
    fields: Vec<Field>,
}

impl Layout {
    fn read(events: &SysDir, definition: &Definition) -> Option<Self> {
        let format = Format::read(events, definition.name)?;
        let fields = definition.fields.iter().map(|name| format.field(name)).collect::<Option<_>>()?;
        Some(Self { kind: definition.kind, id: format.id, flags: format.field("common_flags")?, fields })
    }
}

pub struct WakeupTracepoints(Vec<Layout>);

/// Filters, of which exactly one passes each record whose `field` is one of `cpus`.
fn among(field: &str, cpus: &CpuSet) -> Vec<Option<String>> {
    let mut ranges = Vec::new();
    for first in cpus.iter().filter(|&cpu| cpu == 0 || !cpus.contains(cpu - 1)) {
        let last = (first..).take_while(|&cpu| cpus.contains(cpu)).last().unwrap_or(first);
        ranges.push(format!("({field} >= {first} && {field} <= {last})"));
    }
    ranges.chunks(MOST_RANGES).map(|some| Some(some.join(" || "))).collect()
}

impl WakeupTracepoints {
    /// `None` if the kernel lacks one that is required.
    pub fn read(events: &SysDir) -> Option<Self> {
        let mut layouts = Vec::new();
        for definition in DEFINITIONS {
            match Layout::read(events, definition) {
                Some(layout) => layouts.push(layout),
                None if definition.is_required => return None,
                None => {}
            }
        }
        Some(Self(layouts))
    }

    /// `waking_timers` are the addresses of `WAKING_TIMERS`, if they are known.
    pub fn subscriptions(&self, role: Role, watched: &CpuSet, waking_timers: &[u64]) -> Vec<Subscription> {
        let timers: Vec<String> = waking_timers.iter().map(|address| format!("function == {address:#x}")).collect();
        let mut subscriptions = Vec::new();
        for &Layout { kind, id, .. } in &self.0 {
            let filters = match kind {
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
            subscriptions.extend(filters.into_iter().map(|filter| Subscription { id, filter, with_stack }));
        }
        subscriptions
    }

    /// `tid` is the task that had the CPU.
    pub fn decode(&self, tid: Pid, sample: &TracepointSample) -> Option<Hit> {
        let layout = self.0.iter().find(|layout| sample.is_of(layout.id))?;
        let flags = layout.flags.read(sample.record)?;
        let in_hardirq = flags & TRACE_FLAG_HARDIRQ != 0;
        let running = Running { tid, in_hardirq, in_softirq: flags & TRACE_FLAG_SOFTIRQ != 0 };
        let mut values = [0; 3];
        for (value, field) in values.iter_mut().zip(&layout.fields) {
            *value = field.read(sample.record)?;
        }
        Some(Hit { kind: layout.kind, running, values })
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
