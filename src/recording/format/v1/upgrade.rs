//! From format 1's types to the working types. A field that format 1 lacks gets its default.

// `..Default::default()` stays where it adds nothing yet, so that a new working field needs no edit here.
#![allow(clippy::needless_update)]

use super::types as v1;
use crate::{
    events,
    machine::{self, CpuSet},
    sample::{self, trace},
};

pub trait Upgrade<T> {
    fn upgrade(self) -> T;
}

/// Types that are the same on both sides.
macro_rules! unchanged {
    ($($type:ty),*) => {$(
        impl Upgrade<$type> for $type {
            fn upgrade(self) -> $type {
                self
            }
        }
    )*};
}

/// Structs whose fields have the same names on both sides.
macro_rules! structs {
    ($($old:ident => $new:path { $($field:ident),* $(, ..$rest:expr)? })*) => {$(
        impl Upgrade<$new> for v1::$old {
            fn upgrade(self) -> $new {
                type New = $new;
                New { $($field: self.$field.upgrade(),)* $(..$rest)? }
            }
        }
    )*};
}

/// Enums whose variants have no fields, and the same names on both sides.
macro_rules! enums {
    ($($old:ident => $new:path { $($variant:ident),* $(,)? })*) => {$(
        impl Upgrade<$new> for v1::$old {
            fn upgrade(self) -> $new {
                type New = $new;
                match self { $(Self::$variant => New::$variant,)* }
            }
        }
    )*};
}

unchanged!(bool, u8, u32, u64, usize, f64, String, [u64; 4]);

structs! {
    Settings => sample::Settings { delay, governors, idle_polls, ..Default::default() }

    Machine => machine::Machine {
        host, kernel, processor, cpus, cores, packages, nodes, caches, kinds, offline, isolated, nohz_full, pmus
    }
    Processor => machine::Processor { vendor, name, family, model, stepping, virtualised, ..Default::default() }
    Cpu => machine::Cpu { id, package, core, kind, ..Default::default() }
    Core => machine::Core { cpus, package, kind }
    Domain => machine::Domain { id, cpus }
    Cache => machine::Cache { level, holds, size_kib, cpus }
    Kind => machine::Kind { name, class, design, pmu, cpus, base_khz, max_khz }
    Pmu => machine::Pmu { name, type_id, cpus, cpumask, ..Default::default() }

    Plan => sample::Plan {
        subject, columns, shown, hands_off, access, user_only, reads_interrupts, groups, absent, ..Default::default()
    }
    Columns => sample::Columns { presets, metrics, insisted, user_metrics, events, ..Default::default() }
    UserMetric => sample::UserMetric { key, formula }
    Access => sample::Access { has_pmu, denial, ..Default::default() }
    Group => sample::Group { kind, cpus, counters, ..Default::default() }
    Counter => sample::Counter { names, event }
    Absent => sample::Absent { kind, name, reason }
    Encoding => events::Encoding { pmu, role, type_id, config, modes, generic, ..Default::default() }

    TaskSample => sample::TaskSample {
        pid, tid, name, process_name, cpu, run_time, switches, readings, ..Default::default()
    }
    Counts => sample::Counts { enabled, running, values, ..Default::default() }
    Ticks => sample::Ticks { user, system, interrupt, idle, steal, ..Default::default() }

    WatchSetup => trace::WatchSetup {
        unix_time, cpus, workload, in_pid_namespace, traces_handlers, limits, system, searched_until,
        ..Default::default()
    }
    WatchedCpu => trace::WatchedCpu {
        cpu, siblings, runnable, governor, routed_irqs, idle_states, fair_server, ..Default::default()
    }
    SystemIsolation => trace::SystemIsolation {
        online, isolated, nohz_full, rcu_nocbs, workqueues, watchdog, rt_throttle, has_fair_server, real_time,
        ..Default::default()
    }
    Limits => trace::Limits { intrusions, preemption, idle, period, smi, irq_rate, ..Default::default() }
    Task => trace::Task { pid, tid, name, chosen, ..Default::default() }
    Tally => trace::CpuRefresh {
        cpu, ticks, sibling_ticks, interrupts, softirqs, handlers, counts, own_interrupts, ..Default::default()
    }
    Handler => trace::Handler { name, count, total, longest, ..Default::default() }
}

enums! {
    Vendor => machine::Vendor { Intel, Amd, Arm, Other }
    PmuRole => events::PmuRole { Core, Software, Register, Shared }
    Modes => events::Modes { All, User, Kernel }
    Reach => events::EventScope { Thread, Core, L2, Package }
    Departure => trace::Departure { Preempted, Blocked, Unrecorded }
    Reason => sample::Reason {
        NoPmu, NoPermission, NotSupported, UnknownModel, NoCounter, NotCounted, HandsOff, NotSelected, Offline, Reset,
        Implausible, Idle, TooShort, OtherScope, NoSmt, OptIn, NeedsKernelMode, Unreadable, NoDescriptors,
    }
}

impl Upgrade<sample::Subject> for v1::Subject {
    fn upgrade(self) -> sample::Subject {
        match self {
            Self::Cpus => sample::Subject::Cpus,
            Self::CpusAndTasks => sample::Subject::CpusAndTasks,
            Self::Process(pid) => sample::Subject::Process(pid),
            Self::Command => sample::Subject::Command,
        }
    }
}

impl Upgrade<sample::Denial> for v1::Denial {
    fn upgrade(self) -> sample::Denial {
        match self {
            Self::Paranoid(level) => sample::Denial::Paranoid(level),
            Self::Filtered => sample::Denial::Filtered,
            Self::Unsupported => sample::Denial::Unsupported,
            Self::Descriptors { needed, limit } => sample::Denial::Descriptors { needed, limit },
        }
    }
}

impl Upgrade<trace::Workload> for v1::Workload {
    fn upgrade(self) -> trace::Workload {
        match self {
            Self::Longest => trace::Workload::Longest,
            Self::Process { pid, name } => trace::Workload::Process { pid, name },
            Self::Command { line } => trace::Workload::Command { line },
        }
    }
}

impl Upgrade<trace::EventKind> for v1::TraceEventKind {
    fn upgrade(self) -> trace::EventKind {
        match self {
            Self::Switch { from, to, departure } => {
                trace::EventKind::Switch { from, to, departure: departure.upgrade() }
            }
            Self::Exit { task } => trace::EventKind::Exit { task },
            Self::Moved { task } => trace::EventKind::Moved { task },
            Self::Lost { records } => trace::EventKind::Lost { records },
        }
    }
}

impl Upgrade<trace::Trace> for v1::Trace {
    fn upgrade(self) -> trace::Trace {
        let mut events = Vec::with_capacity(self.events.len());
        let mut at = 0u64;
        for event in self.events {
            at = at.wrapping_add(event.step);
            events.push(trace::Event { at, cpu: event.cpu, what: event.what.upgrade() });
        }
        trace::Trace {
            sequence: self.sequence,
            until: self.until,
            tasks: self.tasks.upgrade(),
            events,
            refreshes: self.tallies.upgrade(),
            ending: self.ending.map(super::ending::parse),
            ..Default::default()
        }
    }
}

/// A watch of format 1 always has ticks.
impl Upgrade<Option<sample::Ticks>> for v1::Ticks {
    fn upgrade(self) -> Option<sample::Ticks> {
        Some(self.upgrade())
    }
}

impl Upgrade<CpuSet> for v1::Cpus {
    fn upgrade(self) -> CpuSet {
        self.into()
    }
}

impl<Old: Upgrade<New>, New> Upgrade<Vec<New>> for Vec<Old> {
    fn upgrade(self) -> Vec<New> {
        self.into_iter().map(Old::upgrade).collect()
    }
}

impl<Old: Upgrade<New>, New> Upgrade<Option<New>> for Option<Old> {
    fn upgrade(self) -> Option<New> {
        self.map(Old::upgrade)
    }
}

impl<OldA: Upgrade<A>, OldB: Upgrade<B>, A, B> Upgrade<(A, B)> for (OldA, OldB) {
    fn upgrade(self) -> (A, B) {
        (self.0.upgrade(), self.1.upgrade())
    }
}

impl Upgrade<sample::Reading> for Result<v1::Counts, v1::Reason> {
    fn upgrade(self) -> sample::Reading {
        self.map(Upgrade::upgrade).map_err(Upgrade::upgrade)
    }
}

impl Upgrade<events::Event> for v1::Event {
    fn upgrade(self) -> events::Event {
        events::Event {
            mnemonic: self.mnemonic,
            title: self.title,
            encoding: self.encoding.upgrade(),
            scope: self.reach.upgrade(),
            unit: self.unit,
            scale: self.scale,
            ..Default::default()
        }
    }
}
